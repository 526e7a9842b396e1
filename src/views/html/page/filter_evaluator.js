// Evaluates a filter expression on the page's events, as lib/common/filter.c does on the command
// line. An event does not pass if it lacks a field that is named, or if the result depends on an
// invalid operation, such as comparing a string with a number.
import {
  anyEventHas,
  columnReader,
  operandReader,
  utf8Bytes,
  wrapInteger,
} from "./filter_operands.js";
import { FilterError } from "./filter_parser.js";

/**
 * @typedef {import("./data.js").Data} Data
 * @typedef {import("./filter_operands.js").Operand} Operand
 * @typedef {import("./filter_parser.js").Field} Field
 * @typedef {import("./filter_parser.js").Message} Message
 * @typedef {import("./filter_parser.js").Tree} Tree
 * @typedef {(left: Operand, right: Operand) => Operand} Operation
 *
 * @typedef {object} Test
 * @property {(row: number) => boolean} passes
 * @property {() => Message | null} remark On what may surprise, once the rows have been tested
 */

const WORD_BITS = 64;

/** @param {Operand} value @returns {value is number | bigint} */
function isInteger(value) {
  return typeof value === "number" || typeof value === "bigint";
}

/** @param {Operand} value @returns {number | null} */
function realOf(value) {
  if (isInteger(value)) return Number(value);
  return value && typeof value === "object" && "real" in value ? value.real : null;
}

/** @param {Operand} value @returns {string | null} */
function textOf(value) {
  if (typeof value === "string") return value;
  return value && typeof value === "object" && "pattern" in value ? value.pattern : null;
}

/** @param {Operand} value */
function truthOf(value) {
  if (typeof value === "number") return value ? 1 : 0;
  const real = realOf(value);
  return real === null ? null : Number(real !== 0);
}

/**
 * A star matches anything, and a backslash makes the next character plain.
 * @param {string} pattern @param {string} text
 */
function patternMatches(pattern, text) {
  let next = 0;
  for (let at = 0, afterStar = -1, starEnd = 0; at < text.length;) {
    const plain = next + Number(pattern[next] === "\\");
    if (pattern[next] === "*") {
      afterStar = ++next;
      starEnd = at;
    } else if (pattern[plain] === text[at]) {
      next = plain + 1;
      at++;
    } else if (afterStar >= 0) {
      next = afterStar;
      at = ++starEnd;
    } else {
      return false;
    }
  }
  while (pattern[next] === "*") next++;
  return next === pattern.length;
}

/**
 * -1, 0 or 1; NaN if one is a NaN; null if the two cannot be compared.
 * @param {Operand} left @param {Operand} right
 */
function order(left, right) {
  if (isInteger(left) && isInteger(right)) return left < right ? -1 : Number(left > right);
  const leftText = textOf(left);
  const rightText = textOf(right);
  if (leftText !== null && rightText !== null) {
    if (typeof right !== "string" && patternMatches(rightText, leftText)) return 0;
    if (typeof left !== "string" && patternMatches(leftText, rightText)) return 0;
    return leftText < rightText ? -1 : Number(leftText > rightText);
  }
  const leftReal = realOf(left);
  const rightReal = realOf(right);
  if (leftReal === null || rightReal === null) return null;
  return leftReal === rightReal ? 0 : Math.sign(leftReal - rightReal);
}

/** @param {(order: number) => boolean} holds @returns {Operation} */
function comparison(holds) {
  return (left, right) => {
    const found = order(left, right);
    return found === null ? null : Number(holds(found));
  };
}

/**
 * @param {(left: any, right: any) => any} apply To two bigints, or to two numbers of 32 bits
 * @returns {Operation}
 */
function bitwise(apply) {
  const isSmall = (/** @type {Operand} */ value) =>
    typeof value === "number" && (value | 0) === value;
  return (left, right) => {
    if (isSmall(left) && isSmall(right)) return apply(left, right);
    return isInteger(left) && isInteger(right)
      ? wrapInteger(apply(BigInt(left), BigInt(right)))
      : null;
  };
}

/** @param {(bits: bigint, count: bigint) => bigint} apply @returns {Operation} */
function shift(apply) {
  return (left, right) =>
    isInteger(left) && isInteger(right) && right >= 0 && right < WORD_BITS
      ? wrapInteger(apply(BigInt.asUintN(WORD_BITS, BigInt(left)), BigInt(right)))
      : null;
}

/** @type {Record<string, Operation>} */
const BINARY = {
  "==": comparison((found) => found === 0),
  "!=": comparison((found) => found !== 0),
  "<": comparison((found) => found < 0),
  "<=": comparison((found) => found <= 0),
  ">": comparison((found) => found > 0),
  ">=": comparison((found) => found >= 0),
  "|": bitwise((left, right) => left | right),
  "^": bitwise((left, right) => left ^ right),
  "&": bitwise((left, right) => left & right),
  "<<": shift((bits, count) => bits << count),
  ">>": shift((bits, count) => bits >> count),
};

/** @type {Record<string, (value: Operand) => Operand>} */
const UNARY = {
  "!": (value) => BINARY["=="](truthOf(value), 0),
  "~": (value) => BINARY["^"](value, -1),
  "-": (value) => {
    if (typeof value === "bigint") return wrapInteger(-value);
    const real = realOf(value);
    return real === null ? null : typeof value === "number" ? 0 - real : { real: -real };
  },
};

/** @param {Tree} tree The operation or field that gave an invalid value */
function explainInvalid(tree) {
  if (tree.kind === "field") {
    return tree.index < 0
      ? "it is an array or a structure; name an item, as in a[0] or a.b"
      : "it has no item with that index";
  }
  const operator = tree.kind === "literal" ? "" : tree.operator;
  if (/^(<<|>>)$/.test(operator)) return "a shift takes an integer, and a count from 0 to 63";
  if (/^[|^&~]$/.test(operator)) return `${operator} takes integers`;
  if (!/[<=>]/.test(operator)) return "a string is neither a number nor a condition";
  return "this compares a string with a number; an enumeration or an address is a number";
}

/** @param {Data} data @param {Field} field */
export function unknownName(data, field) {
  const isContext = field.name[0] === "$";
  const written = (/** @type {string} */ name) => name.replace(/^\$/, "$$ctx.");
  const other = isContext ? field.name.slice(1) : `$${field.name}`;
  const advice = anyEventHas(data, other)
    ? `; try ${written(other)}`
    : isContext
    ? ""
    : "; a string needs double quotes";
  return new FilterError(
    `no event has ${isContext ? "the context" : "the field"} ${written(field.name)}${advice}`,
    field
  );
}

/** @implements {Test} */
export class Evaluator {
  /**
   * Throws a FilterError for a name that no event has.
   * @param {Data} data @param {import("./filter_parser.js").Expression} expression
   */
  constructor(data, { tree, fields }) {
    this.tree = tree;
    this.fields = fields;
    /** A field with the name of one of the table's columns. @type {Field | undefined} */
    this.namesake = undefined;
    this.readers = fields.map((field) => this.readerOf(data, field));
    /** @type {Operand[]} */
    this.values = fields.map(() => null);
    this.evaluate = this.compile(tree);
    // What the rows so far have shown.
    this.lacking = -1;
    this.wasComplete = false;
    this.wasValid = false;
    /** @type {Tree | null} */
    this.firstInvalid = null;
  }

  /** @param {Data} data @param {Field} field @returns {(row: number) => Operand | undefined} */
  readerOf(data, field) {
    const column = columnReader(data, field.name);
    if (anyEventHas(data, field.name)) {
      if (column) this.namesake = field;
      return operandReader(data, field.name, field.index);
    }
    if (!column) throw unknownName(data, field);
    return (row) => {
      const value = column(row);
      return field.index >= 0 ? null : typeof value === "string" ? utf8Bytes(value) : value;
    };
  }

  /** @param {Tree} tree @param {Operand} value */
  checked(tree, value) {
    if (value === null && !this.firstInvalid) this.firstInvalid = tree;
    return value;
  }

  /** @param {Tree} tree @returns {() => Operand} */
  compile(tree) {
    if (tree.kind === "literal") return () => tree.value;
    if (tree.kind === "field") {
      const place = this.fields.indexOf(tree);
      return () => this.checked(tree, this.values[place]);
    }
    if (tree.kind === "unary") {
      const [apply, operand] = [UNARY[tree.operator], this.compile(tree.operand)];
      return () => this.checked(tree, apply(operand()));
    }
    const [left, right] = [this.compile(tree.left), this.compile(tree.right)];
    if (tree.operator === "&&" || tree.operator === "||") {
      const undecided = Number(tree.operator === "&&");
      return () => {
        const truth = truthOf(left());
        return this.checked(tree, truth === undecided ? truthOf(right()) : truth);
      };
    }
    const apply = BINARY[tree.operator];
    return () => this.checked(tree, apply(left(), right()));
  }

  /** @param {number} row */
  passes(row) {
    for (let i = 0; i < this.readers.length; i++) {
      const value = this.readers[i](row);
      if (value === undefined) {
        this.lacking = Math.max(this.lacking, i);
        return false;
      }
      this.values[i] = value;
    }
    const truth = truthOf(this.evaluate());
    this.wasComplete = true;
    if (truth !== null) this.wasValid = true;
    return truth === 1;
  }

  /** @returns {Message | null} */
  remark() {
    const { tree, namesake, lacking } = this;
    if (this.wasComplete && !this.wasValid) {
      const invalid = this.firstInvalid || tree;
      return { ...invalid, text: explainInvalid(invalid) };
    }
    if (!this.wasComplete && lacking >= 0) {
      const which = lacking ? "both this and the fields before it" : "this field";
      return { ...this.fields[lacking], text: `no selected event has ${which}` };
    }
    if (tree.kind === "binary" && tree.left.kind === "unary" && tree.left.operator === "-")
      return { ...tree.left, text: "this negates a number; to leave events out, write !(…)" };
    if (!namesake) return null;
    const { name } = namesake;
    const text = `only events with a field ${name} can pass; ${name}=VALUE tries the column too`;
    return { ...namesake, text };
  }
}
