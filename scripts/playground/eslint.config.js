import js from "@eslint/js";
import globals from "globals";

// The paths are relative to the repository, where `scripts/test-playground` runs it.
export default [
  { ignores: ["playground/vendor"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  { files: ["scripts/**"], languageOptions: { globals: globals.node } },
];
