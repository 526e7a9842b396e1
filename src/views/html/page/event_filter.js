// Decides what the text in the filter box means. In this order, it is
//
// 1. words to search for, if it has no operator: `timeout -"GET /"`;
// 2. an expression of `trace view --filter`, if it is one and all its names are known;
// 3. terms that must all hold, each a word, an expression, or a search in one field: `path~order`;
// 4. wrong, with the error that the command line gives.
//
// So an expression with an operator means the same here as there. No text is silently ignored.
import { Evaluator, unknownName } from "./filter_evaluator.js";
import { anyEventHas } from "./filter_operands.js";
import { FilterError, parseExpression } from "./filter_parser.js";
import { asNumber, searchField, searchWord, shownAsText } from "./filter_terms.js";

/** @typedef {import("./data.js").Data} Data */
/** @typedef {import("./filter_evaluator.js").Test} Test */
/** @typedef {import("./filter_parser.js").Message} Message */
/** @typedef {Message} Term Its text and its place */

const TERM = /-?[\w$.[\]]+\s*(?:!=|[<>=]=?|~)\s*(?:"[^"]*"?|\S*)|(?:[^\s"]|"[^"]*"?)+/g;
const WORD = /^(?:[^"=<>!&|^~()[\]$]|"[^"]*")+$/;
const COMPARISON = /^([a-z_]\w*)\s*(!=|[<>=]=?|~)\s*("[^"]*"|(?![=<>])(?:(?!&&|\|\|)[^"])*)$/i;
// Between other terms, these show that an expression was meant.
const ARITHMETIC = /^[-+*/%]$/;
const CONJUNCTION = /^(and|or|not)$/i;

const unquoted = (/** @type {string} */ text) => text.replace(/"/g, "");

/** @template T @param {() => T} compile @returns {T | FilterError} */
function attempt(compile) {
  try {
    return compile();
  } catch (error) {
    if (error instanceof FilterError) return error;
    throw error;
  }
}

/** @param {Data} data @param {string} filter @param {{start: number, end: number}} part */
function compileExpression(data, filter, { start, end }) {
  return attempt(() => new Evaluator(data, parseExpression(filter.slice(0, end), start)));
}

/** @param {Data} data @param {Term} term @param {boolean} isAmongWords @returns {Test} */
function compileWord(data, term, isAmongWords) {
  const word = term.text;
  const text = !isAmongWords
    ? "this is searched for as a word"
    : /^\w[\w.]*$/.test(word) && anyEventHas(data, word)
    ? `this is searched for as a word; to test the field, compare it, as in ${word} != 0`
    : "";
  return {
    passes: searchWord(data, unquoted(word)),
    remark: () => (text ? { ...term, text } : null),
  };
}

/**
 * @param {Data} data @param {string} filter @param {Term} term
 * @returns {Test | FilterError | null} null if the term is no comparison of a name with a value
 */
function compileComparison(data, filter, term) {
  const expression = compileExpression(data, filter, term);
  if (!(expression instanceof FilterError)) return expression;
  const [, name, operator, value] = COMPARISON.exec(term.text) || [];
  if (!name) return null;
  const isSearch = operator === "=" || operator === "~";
  const kinds = shownAsText(data, name);
  if (operator === "==" || !(isSearch || kinds.includes(true))) return expression;
  const { start, end } = term;
  if (!kinds.length)
    return unknownName(data, { kind: "field", name, index: -1, start, end: start + name.length });
  const place = { start: end - value.length, end };
  if (!value) return new FilterError("expected a value", place);
  if (operator === "=" && !kinds.includes(true) && Number.isNaN(asNumber(unquoted(value))))
    return new FilterError(`expected a number, since ${name} is one`, place);
  return {
    passes: searchField(data, name, operator, unquoted(value)),
    remark: () => (isSearch ? null : { ...place, text: "this is taken as a string" }),
  };
}

/**
 * @param {Data} data @param {string} filter @param {Term} term @param {boolean} isAmongWords
 * @returns {Test | FilterError | null}
 */
function compileTerm(data, filter, term, isAmongWords) {
  if (/^-\D/.test(term.text)) {
    const rest = { text: term.text.slice(1), start: term.start + 1, end: term.end };
    const test = compileTerm(data, filter, rest, isAmongWords);
    if (!test || test instanceof FilterError) return test;
    return { passes: (row) => !test.passes(row), remark: () => test.remark() };
  }
  if (!WORD.test(term.text)) return compileComparison(data, filter, term);
  if (!isAmongWords && CONJUNCTION.test(term.text)) return null;
  return compileWord(data, term, isAmongWords);
}

/** @param {Data} data @param {string} filter @returns {(Test | FilterError)[]} */
function compileParts(data, filter) {
  const terms = [...filter.matchAll(TERM)].map(({ 0: text, index = 0 }) => ({
    text,
    start: index,
    end: index + text.length,
  }));
  const hasArithmetic = terms.length > 1 && terms.some(({ text }) => ARITHMETIC.test(text));
  const areWords = !hasArithmetic && terms.every(({ text }) => WORD.test(text));
  const whole = areWords ? null : compileExpression(data, filter, { start: 0, end: filter.length });
  if (whole && (hasArithmetic || !(whole instanceof FilterError))) return [whole];
  const parts = terms.flatMap((term) => compileTerm(data, filter, term, areWords) || []);
  return whole && parts.length < terms.length ? [whole] : parts;
}

/**
 * `fault` is the first error. A part that has an error holds for every event.
 * @param {Data} data @param {string} filter @returns {Test & {fault: Message | null}}
 */
export function compileFilter(data, filter) {
  const parts = compileParts(data, filter);
  const tests = parts.flatMap((part) => (part instanceof FilterError ? [] : [part]));
  const [fault = null] = parts.flatMap((part) => (part instanceof FilterError ? [part] : []));
  return {
    fault,
    passes: (row) => tests.every((test) => test.passes(row)),
    remark: () => tests.map((test) => test.remark()).find(Boolean) || null,
  };
}
