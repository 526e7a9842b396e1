// Work for node: recursion, allocation, JSON, regular expressions and sorting.
"use strict";

const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));

let sum = 0;
for (let round = 0; round < 70; round++) {
  const items = Array.from({ length: 20000 }, (_, i) => ({ number: i, text: `x${i}` }));
  sum += fibonacci(25) + JSON.parse(JSON.stringify(items)).length;
  sum += items.filter(({ text }) => /x1.*9/.test(text)).sort((a, b) => b.number - a.number).length;
}
console.log(sum);
