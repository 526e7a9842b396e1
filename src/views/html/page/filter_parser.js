// Parses a filter expression into a tree. The grammar and the errors are those of `trace view
// --filter`, in src/trace/filter_compiler.c; tests/views/test_page_filter.py compares the two.
import { utf8Bytes, wrapInteger } from "./filter_operands.js";

/**
 * @typedef {{start: number, end: number}} Place In the filter's text
 * @typedef {Place & {text: string}} Message
 * @typedef {Place & {kind: "literal", value: import("./filter_operands.js").Operand}} Literal
 * @typedef {Place & {kind: "field", name: string, index: number}} Field -1 is no index
 * @typedef {Place & {kind: "unary", operator: string, operand: Tree}} Unary
 * @typedef {Place & {kind: "binary", operator: string, left: Tree, right: Tree}} Binary
 * @typedef {Literal | Field | Unary | Binary} Tree
 * @typedef {{tree: Tree, fields: Field[]}} Expression
 */

// From the loosest. Unlike in C, bitwise operators bind more tightly than comparisons.
const PRECEDENCE = ["||", "&&", "== !=", "< <= > >=", "|", "^", "&", "<< >>"];
const OPERATOR = /\|\||&&|[=!<>]=|<<|>>|[<>|^&]/y;
// What strtoull() and strtod() take.
const INTEGER = /0x[\da-f]+|0[0-7]*|\d+/iy;
const HEX_REAL = /0x(?=\.?[\da-f])([\da-f]*)\.?([\da-f]*)(?:p([-+]?\d+))?/iy;
const DECIMAL_REAL = /(?=\.?\d)\d*\.?\d*(?:e[-+]?\d+)?/iy;
const LARGEST_INTEGER = BigInt("0xffffffffffffffff");
const LARGEST_INDEX = 0xffffffff;
// The command line's limits, so that what works here works there.
const DEEPEST_NESTING = 100;
const DEEPEST_STACK = 16;

export class FilterError extends Error {
  /** @param {string} text @param {Place} place */
  constructor(text, { start, end }) {
    super(text);
    this.text = text;
    this.start = start;
    this.end = end;
  }
}

/** @param {string} digits Decimal, octal or hexadecimal. Too large a number becomes the largest */
function integerOf(digits) {
  const value = BigInt(digits.replace(/^0(?=\d)/, "0o"));
  return value < LARGEST_INTEGER ? value : LARGEST_INTEGER;
}

/** @param {string[]} match Of HEX_REAL */
function hexRealOf([, whole, fraction, exponent = "0"]) {
  const mantissa = Number(BigInt(`0x${whole}${fraction}`));
  return mantissa && mantissa * 2 ** (Number(exponent) - 4 * fraction.length);
}

class Parser {
  /** @param {string} text @param {number} start */
  constructor(text, start) {
    this.text = text;
    this.at = start;
    this.nesting = 0;
    this.stackDepth = 0;
    /** @type {Field[]} */
    this.fields = [];
  }

  /** @param {string} text */
  error(text) {
    const [character = ""] = this.text.slice(this.skipSpace());
    return new FilterError(text, { start: this.at, end: this.at + character.length });
  }

  /** @param {RegExp} pattern A sticky one */
  peek(pattern) {
    pattern.lastIndex = this.at;
    return pattern.exec(this.text);
  }

  /** @param {RegExp} pattern A sticky one @returns {string} What it matches, or "" */
  take(pattern) {
    const [found] = this.peek(pattern) || [""];
    this.at += found.length;
    return found;
  }

  skipSpace() {
    this.take(/[ \t\r\n]*/y);
    return this.at;
  }

  /** @param {RegExp} pattern */
  accept(pattern) {
    this.skipSpace();
    return this.take(pattern);
  }

  /** number: as in C */
  number() {
    const [integer] = this.peek(INTEGER) || [""];
    const hex = this.peek(HEX_REAL);
    const [real] = hex || this.peek(DECIMAL_REAL) || [""];
    this.at += real.length;
    if (real.length > integer.length) return { real: hex ? hexRealOf(hex) : Number(real) };
    this.take(/[ul]*/iy);
    return wrapInteger(integerOf(integer));
  }

  /** string: '"' ... '"', in which a star matches anything */
  string() {
    const written = this.take(/(?:\\[^]|[^"])*/y);
    if (!this.take(/"/y)) throw this.error("a string has no end");
    const pattern = written.replace(
      /\\[^]/g,
      (escape) => ({ "\\n": "\n", "\\t": "\t" }[escape] || escape)
    );
    return { pattern: utf8Bytes(pattern) };
  }

  /** index: NUMBER "]" */
  index() {
    const start = this.at;
    const sign = this.accept(/[-+]/y);
    const digits = this.take(INTEGER);
    const index = digits ? Number(integerOf(digits)) : NaN;
    if (!digits) this.at = start;
    if (index <= (sign === "-" ? 0 : LARGEST_INDEX) && this.accept(/]/y)) return index;
    throw this.error("an index must be a number in brackets");
  }

  /**
   * field: ["$ctx."] NAME ["[" index]
   * @returns {Field}
   */
  field() {
    const start = this.at;
    const prefix = this.take(/\$ctx\./y) && "$";
    const name = this.take(/[a-z_][\w.]*/iy);
    const end = this.at;
    if (!name)
      throw this.error("expected a field, $ctx.NAME, a number or a string in double quotes");
    const index = this.accept(/\[/y) ? this.index() : -1;
    /** @type {Field} */
    const field = { kind: "field", name: prefix + name, index, start, end };
    this.fields.push(field);
    return field;
  }

  /**
   * leaf: number | string | field
   * @returns {Tree}
   */
  leaf() {
    const start = this.at;
    const value = this.take(/"/y) ? this.string() : this.peek(/\.?\d/y) ? this.number() : null;
    /** @type {Tree} */
    const leaf = value === null ? this.field() : { kind: "literal", value, start, end: this.at };
    if (++this.stackDepth > DEEPEST_STACK) throw this.error("it is nested too deeply");
    return leaf;
  }

  /**
   * operand: ("-" | "+" | "!" | "~") operand | "(" expression ")" | leaf
   * @returns {Tree}
   */
  operand() {
    const start = this.skipSpace();
    if (++this.nesting > DEEPEST_NESTING) throw this.error("it is nested too deeply");
    const operator = this.take(/[-+!~(]/y);
    const operand = operator === "(" ? this.expression(0) : operator ? this.operand() : this.leaf();
    if (operator === "(" && !this.accept(/\)/y)) throw this.error("expected ')'");
    this.nesting--;
    if (!/[-!~]/.test(operator)) return operand;
    return { kind: "unary", operator, operand, start, end: start + 1 };
  }

  /**
   * expression: operand (OPERATOR operand)...
   * @param {number} leastPrecedence @returns {Tree}
   */
  expression(leastPrecedence) {
    for (let left = this.operand(); ; this.stackDepth--) {
      const start = this.skipSpace();
      const [operator] = this.peek(OPERATOR) || [""];
      const precedence = PRECEDENCE.findIndex((level) => level.split(" ").includes(operator));
      if (precedence < leastPrecedence) return left;
      const end = (this.at += operator.length);
      left = { kind: "binary", operator, left, right: this.expression(precedence + 1), start, end };
    }
  }
}

/**
 * Parses `text` from `start` to its end, or throws a FilterError.
 * @param {string} text @param {number} start @returns {Expression}
 */
export function parseExpression(text, start = 0) {
  const parser = new Parser(text, start);
  const tree = parser.expression(0);
  if (parser.peek(/[-+*/%]/y)) throw parser.error("a filter has no arithmetic");
  if (parser.at < text.length) throw parser.error("expected an operator such as == or &&");
  return { tree, fields: parser.fields };
}
