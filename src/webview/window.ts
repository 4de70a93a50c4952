import type { RefObject } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { post } from './bridge.ts';

/** Only a window of the items is drawn. It slides by a step as either of its ends is scrolled to. */
const MAX_ROWS = 120;
const STEP_ROWS = 20;
const NEAR_EDGE_PX = 400;
const NEAR_END_PX = 40;

interface LogWindow {
  /** For the element that scrolls. Each row in it has its index as `data-at`. */
  element: RefObject<HTMLDivElement | null>;
  from: number;
  to: number;
  isFollowing: boolean;
  onScroll(): void;
  slide(way: 1 | -1): void;
  follow(): void;
}

/** Which rows are drawn. It follows the end until the user scrolls up, and then keeps their place. */
export function useWindow(first: number, count: number): LogWindow {
  const element = useRef<HTMLDivElement>(null);
  const [, redraw] = useState({});
  const own = useRef({ wanted: first, isFollowing: true, scrollTop: 0, asked: -1 }).current;
  if (own.isFollowing) own.wanted = Math.max(own.wanted, count - MAX_ROWS);
  const from = Math.max(own.wanted, first);
  const to = Math.min(from + MAX_ROWS, count);

  // Measured before this render changes the page, and put back after it.
  const drawnFrom = Number(element.current?.querySelector<HTMLElement>('.row')?.dataset.at ?? from);
  const anchor =
    !own.isFollowing &&
    from !== drawnFrom &&
    element.current?.querySelector(`[data-at="${Math.max(from, drawnFrom)}"]`);
  const anchorTop = anchor ? anchor.getBoundingClientRect().top : 0;
  const keepEnd = (): void => {
    const log = element.current;
    if (!log || !own.isFollowing) return;
    log.scrollTop = log.scrollHeight;
    own.scrollTop = log.scrollTop;
  };
  useLayoutEffect(() => {
    const log = element.current;
    if (log && anchor) {
      const moved = anchor.getBoundingClientRect().top - anchorTop;
      log.scrollTop += moved;
      own.scrollTop = log.scrollTop;
    }
    keepEnd();
    if (own.wanted >= first || own.asked === first) return;
    own.asked = first;
    post({ type: 'earlier' });
  });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(keepEnd);
    observer.observe(element.current as Element);
    return () => observer.disconnect();
  }, []);

  const change = (patch: Partial<typeof own>): void => {
    Object.assign(own, patch);
    redraw({});
  };
  const slide = (way: 1 | -1): void =>
    change({ wanted: Math.max(Math.min(from + way * STEP_ROWS, from + count - to), 0), isFollowing: false });
  const onScroll = (): void => {
    const { scrollHeight, scrollTop, clientHeight } = element.current as Element;
    const below = scrollHeight - scrollTop - clientHeight;
    const moved = scrollTop - own.scrollTop;
    own.scrollTop = scrollTop;
    // When the log gets shorter it also scrolls up, but stays at its end.
    const isLeaving = moved < 0 && below > 1;
    if (isLeaving && scrollTop < NEAR_EDGE_PX && from > 0) slide(-1);
    else if (isLeaving && own.isFollowing) change({ isFollowing: false });
    else if (moved > 0 && below < NEAR_EDGE_PX && to < count) slide(1);
    else if (!isLeaving && below < NEAR_END_PX && to === count && !own.isFollowing) change({ isFollowing: true });
  };
  const follow = (): void => change({ isFollowing: true, wanted: to < count ? count - 2 * STEP_ROWS : from });
  return { element, from, to, isFollowing: own.isFollowing, onScroll, slide, follow };
}
