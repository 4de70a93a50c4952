import { isAbsolute, join } from 'node:path';

const EDITORS = ['Code', 'Code - Insiders', 'Code - OSS', 'VSCodium', 'Cursor', 'Windsurf', 'Claude', 'JetBrains'];
const BROWSERS = ['google-chrome', 'Google/Chrome', 'chromium', 'BraveSoftware', 'microsoft-edge', 'Microsoft Edge'];

const words = (text: string): string[] => text.trim().split(/\s+/);

/** Under `~/.config`, or `~/Library/Application Support` on macOS. */
const IN_CONFIG = [
  ...EDITORS,
  ...BROWSERS,
  ...words(`
    vivaldi opera mozilla Firefox Slack discord Signal Bitwarden 1Password op
    gh hub glab-cli github-copilot git/credentials gcloud doctl heroku netlify rclone sops configstore
    containers/auth.json helm/repositories.yaml composer/auth.json pypoetry/auth.toml pip/pip.conf pnpm/rc
    anthropic claude code-server fish
  `),
];

const IN_HOME = words(`
  .ssh .gnupg .pki .password-store .local/share/keyrings .local/share/kwalletd Library/Keychains .Xauthority
  .aws .azure .oci .kube .docker .terraform.d/credentials.tfrc.json .terraformrc .vault-token .pulumi/credentials.json
  .boto .s3cfg .fly/config.yml .wrangler .databrickscfg .kaggle .cache/huggingface/token .huggingface
  .netrc .authinfo .git-credentials .pgpass .my.cnf .mylogin.cnf .env
  .npmrc .yarnrc .yarnrc.yml .bunfig.toml .pypirc .pip/pip.conf .gem/credentials .bundle/config .composer/auth.json
  .cargo/credentials .cargo/credentials.toml .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties
  .nuget/NuGet
  .claude .claude.json .codex .gemini .copilot .cursor .continue
  .vscode-server/data .vscode-server-insiders/data .vscode-remote/data .cursor-server/data .vscode/cli
  .local/share/code-server/User .openvscode-server/data
  .mozilla .thunderbird .var/app snap/firefox snap/chromium Library/Safari Library/Cookies Library/Mail Library/Messages
  .bash_history .zsh_history .zsh_sessions .history .local/share/fish .local/share/atuin .python_history
  .node_repl_history .psql_history .mysql_history .sqlite_history .rediscli_history .viminfo
  .bashrc .bash_profile .profile .zshrc .zshenv .zprofile
`);

const IN_SYSTEM = ['/etc/shadow', '/etc/ssl/private', '/run/secrets'];

export function configHomesOf(home: string): string[] {
  const moved = process.env.XDG_CONFIG_HOME;
  return [join(home, '.config'), ...(moved && isAbsolute(moved) ? [moved] : [])];
}

/** Where keys, tokens and logins are commonly kept. Shells' start-up files are among them, as they export tokens. */
export function credentialPaths(home: string): string[] {
  const configHomes = [...configHomesOf(home), join(home, 'Library', 'Application Support')];
  return [
    ...IN_HOME.map((name) => join(home, name)),
    ...configHomes.flatMap((folder) => IN_CONFIG.map((name) => join(folder, name))),
    ...IN_SYSTEM,
  ];
}
