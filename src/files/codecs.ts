// A bundle of its own: the tables are large, and UTF-8 needs none of them.
export { decode, encode } from 'iconv-lite';
