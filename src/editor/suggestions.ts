import { t } from '../agent/l10n.ts';
import { messageOf } from '../agent/refusal.ts';
import { guardFor } from '../guard/index.ts';
import type { Host } from '../host/host.ts';
import { mentionOf, mentionOfPath } from '../host/mentions.ts';
import { placeInCheckout, postInCheckout } from '../runs/places.ts';
import { ripgrep } from '../tools/ripgrep.ts';
import type { Suggestion } from '../webview/protocol.ts';
import { pathOf } from './documents.ts';
import { type Listed, listingOf, searchListing } from './file-search.ts';
import { lastEditor } from './last-editor.ts';

const MAX_PATHS = 30;
const MAX_AGENTS = 5;
/** The files are listed again for each new mention, and for one that is typed on after a pause as long as this. */
const STALE_MS = 5000;

interface Index {
  listing: Listed[];
  isDenied(entry: Listed): boolean;
}

/** What an `@` can be completed to. */
export class Suggestions {
  #index: Promise<Index> | undefined;
  #askedAt = 0;

  constructor(private readonly host: Host) {}

  async for(query: string): Promise<Suggestion[]> {
    if (!this.#index || query === '' || Date.now() - this.#askedAt > STALE_MS) this.#index = this.#list();
    this.#askedAt = Date.now();
    const { listing, isDenied } = await this.#index;
    const lower = query.toLowerCase();
    const words = [
      { label: 'selection', icon: 'selection', detail: t('The text that is selected in the editor') },
      { label: 'problems', icon: 'warning', detail: t('Errors and warnings') },
      { label: 'terminal', icon: 'terminal', detail: t('The last commands and their output') },
      { label: 'diff', icon: 'git-compare', detail: t('Uncommitted changes') },
    ];
    const agents = this.host.agents
      .all()
      .filter(({ name }) => name.toLowerCase().includes(lower))
      .slice(0, MAX_AGENTS)
      .map(({ name, description }) => ({ label: name, icon: 'hubot', detail: description.slice(0, 200) }));
    const editor = query === '' ? lastEditor() : undefined;
    const openFile = editor && pathOf(editor.document);
    const open = listing.filter(({ file }) => file === openFile);
    const paths = [...new Set([...open, ...(await searchListing(listing, query, MAX_PATHS))])]
      .filter((entry) => !isDenied(entry))
      .flatMap(({ path, nameAt }) => {
        const text = mentionOfPath(this.host.agents, path);
        const icon = path.endsWith('/') ? 'folder' : 'file';
        return text ? { text, label: path.slice(nameAt), detail: path.slice(0, Math.max(nameAt - 1, 0)), icon } : [];
      });
    const named = [...words, ...agents].map((each) => ({ ...each, text: mentionOf(each.label) }));
    // With nothing typed yet, the agents would crowd out the files.
    const leading = named
      .slice(0, query ? undefined : words.length)
      .filter(({ label }) => label.toLowerCase().startsWith(lower));
    const trailing = named.slice(words.length).filter((each) => !leading.includes(each));
    return [...paths.slice(0, open.length), ...leading, ...paths.slice(open.length), ...trailing];
  }

  async #list(): Promise<Index> {
    const { platform, rulebook } = this.host;
    const roots = platform.folders();
    const { signal } = new AbortController();
    const post = postInCheckout(platform, '', roots, signal);
    const place = await placeInCheckout(platform, post.site, guardFor(this.host, post));
    const guards = new Map<string, (path: string) => string | undefined>();
    let listing: Listed[] = [];
    for (const root of roots) {
      const args = ['--files', '--no-require-git', '--', root];
      const files = await ripgrep(place, { args, separator: '\0', signal }).catch((error) => {
        platform.warn(t('The files of {0} cannot be offered for @. {1}', root, messageOf(error)));
        return [];
      });
      listing = listing.concat(await listingOf(root, files, roots.length > 1));
      guards.set(root, await rulebook.guardIn(root));
    }
    return { listing, isDenied: ({ root, file }) => guards.get(root)?.(file) === 'deny' };
  }
}
