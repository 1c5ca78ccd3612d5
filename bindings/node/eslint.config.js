'use strict';

const js = require('@eslint/js');

const globals = ['AbortController', 'Buffer', 'clearTimeout', 'console', 'performance', 'process', 'setTimeout'];

module.exports = [
  js.configs.recommended,
  { files: ['**/*.js'], languageOptions: { sourceType: 'commonjs' } },
  {
    languageOptions: { globals: Object.fromEntries(globals.map((name) => [name, 'readonly'])) },
    rules: { eqeqeq: 'error', 'no-shadow': 'error', 'no-var': 'error', 'prefer-const': 'error' },
  },
];
