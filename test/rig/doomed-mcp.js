// Starts the MCP servers of a folder, says when they are ready, and is killed at its first input.
import { McpServers } from '../../src/mcp/servers.ts';
import { openDesk } from './desk.js';

const { parts } = openDesk(JSON.parse(process.argv[2]));
const tools = await new McpServers(parts).tools(20_000);
if (tools.length === 0) process.exit(1);
process.stdin.once('data', () => process.kill(process.pid, 'SIGKILL')).once('end', () => process.exit(1));
console.log('ready');
