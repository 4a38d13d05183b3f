import js from '@eslint/js';
import typescript from 'typescript-eslint';

export default [
  js.configs.recommended,
  ...typescript.configs.recommendedTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      eqeqeq: 'error',
      // A test's fake timers replace these, and leave what is imported from node:timers alone.
      'no-restricted-globals': ['error', 'setTimeout', 'setInterval'],
    },
  },
];
