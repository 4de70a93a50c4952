import type { Approver } from '../agent/tool.ts';
import type { Gate } from '../tools/place.ts';
import { Permits } from './permits.ts';
import type { GuardParts, Post } from './post.ts';
import { Shells } from './shells.ts';

/** All that stands between one agent's tools and the machine. It lives in the host, whichever process runs the tools. */
export interface Guard extends Gate {
  post: Post;
  approve: Approver;
  openShell: Shells['open'];
  dispose(): Promise<void>;
}

export function guardFor(parts: GuardParts, post: Post): Guard {
  const permits = new Permits(parts, post);
  const shells = new Shells(parts, post, permits);
  return {
    post,
    approve: (action, call) => permits.approve(action, { call }),
    withheld: (paths, use) => permits.withheld(paths, use),
    openShell: (request) => shells.open(request),
    closeShell: (id, failed) => shells.close(id, failed),
    dispose: () => shells.dispose(),
  };
}
