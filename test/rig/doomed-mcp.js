// Starts the MCP servers of a folder, and is killed once they are ready.
import { McpServers } from '../../src/mcp/servers.ts';
import { openDesk } from './desk.js';

const { parts } = openDesk(JSON.parse(process.argv[2]));
const tools = await new McpServers(parts).tools(20_000);
if (tools.length > 0) process.kill(process.pid, 'SIGKILL');
