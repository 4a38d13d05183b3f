// The relative links of the manual lead to files and headings that exist.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { sourceDir } from '../../common/node/servers.mjs';

const docs = fs.readdirSync(path.join(sourceDir, 'docs')).map((name) => `docs/${name}`);
const pages = ['README.md', 'CHANGELOG.md', 'client/node/README.md', ...docs.filter((name) => name.endsWith('.md'))];

const proseOf = (page) => fs.readFileSync(path.join(sourceDir, page), 'utf8').replace(/^```.*?^```/gms, '');

// As GitHub makes them, with a number after a heading that repeats.
function anchorsOf(prose) {
  const slugs = [...prose.matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading.toLowerCase().replace(/[^\p{L}\p{N}_ -]/gu, '').replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier > 0 ? `${slug}-${earlier}` : slug;
  });
}

function linksOf(page, prose = proseOf(page)) {
  return [...prose.matchAll(/\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)/gm)]
    .map(([, inline, defined]) => inline ?? defined)
    .filter((link) => !/^[a-z]+:/.test(link))
    .map((link) => {
      const [target, anchor] = link.split('#');
      return { link, anchor, file: target ? path.join(path.dirname(page), target) : page };
    });
}

function brokenLinks(page, prose) {
  const isSound = ({ file, anchor }) =>
    fs.existsSync(path.join(sourceDir, file)) && (anchor === undefined || anchorsOf(proseOf(file)).includes(anchor));
  return linksOf(page, prose).filter((link) => !isSound(link)).map(({ link }) => link);
}

for (const page of pages) test(`the links of ${page}`, () => assert.deepEqual(brokenLinks(page), []));

test('a missing file or heading is noticed', () => {
  const prose = '[a](terms.md#hop) [b](terms.md#none) [c](none.md) [d](#none) [e](https://example.com/)\n[f]: no.md';
  assert.deepEqual(brokenLinks('docs/run.md', prose), ['terms.md#none', 'none.md', '#none', 'no.md']);
});

test('the README links to every page', () => {
  const linked = linksOf('README.md').map(({ file }) => file);
  assert.deepEqual(docs.filter((page) => !linked.includes(page)), []);
});
