//! The default list, against paths as programs really write them.

use handloop_hidden::Hidden;

fn is_hidden(path: &str) -> bool {
    Hidden::new().under("/project".as_ref()).unwrap().hides(path.as_ref(), false)
}

#[test]
fn a_programs_credentials_are_hidden_at_any_depth() {
    for path in [
        ".cargo/credentials.toml",
        ".cargo/credentials",
        ".docker/config.json",
        ".mcp.json",
        ".vscode/mcp.json",
        ".claude/settings.local.json",
        ".codex/auth.json",
        ".kube/config",
        ".config/gh/hosts.yml",
        ".streamlit/secrets.toml",
        "infra/terraform.tfstate",
        "NuGet.Config",
        ".zsh_history",
    ] {
        assert!(is_hidden(path) && is_hidden(&format!("services/api/{path}")), "{path}");
    }
}

#[test]
fn source_code_about_credentials_is_not() {
    for path in [
        "src/credentials.rs",
        "auth/credentials/provider.go",
        "lib/secrets.py",
        ".cargo/config.toml",
        "config.json",
        ".env.example",
        ".claude/skills/pdf/SKILL.md",
        ".venv/lib/site-packages/certifi/cacert.pem",
    ] {
        assert!(!is_hidden(path), "{path}");
    }
}
