import js from "@eslint/js";
import globals from "globals";

const rules = { eqeqeq: "error", "prefer-const": "error", "no-unused-vars": ["error", { argsIgnorePattern: "^_" }] };

// The paths are relative to the repository, where `scripts/test-playground` runs it.
export default [
  { ignores: ["playground/vendor"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules },
  { files: ["scripts/**"], languageOptions: { globals: globals.node } },
];
