//! What is kept from the tools unless the host says otherwise.

/// In `.gitignore` syntax.
const HIDDEN: &[&str] = &[
    ".git",
    ".hg",
    ".svn",
    ".jj",
    ".env",
    ".env.*",
    "*.env",
    ".envrc",
    "!.env.example",
    "!.env.sample",
    "!.env.template",
    ".ssh",
    ".gnupg",
    ".aws",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    "*.pem",
    "*.key",
    "*.p12",
    "*.pfx",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
];

pub(crate) fn usual() -> Vec<String> {
    HIDDEN.iter().map(ToString::to_string).collect()
}
