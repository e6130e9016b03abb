//! Makes a test of each piece of code in the README and the docs.

#[cfg(doctest)]
mod docs {
    macro_rules! pages {
        ($($name:ident $path:literal)*) => {$(
            #[doc = include_str!(concat!("../", $path))]
            mod $name {}
        )*};
    }

    pages! {
        readme "README.md"
        chat_pages "docs/chat-pages.md"
        editors "docs/editors.md"
        agents "docs/agents.md"
        checks "docs/checks.md"
        conversations "docs/conversations.md"
        guardrails "docs/guardrails.md"
        file_tools "docs/file-tools.md"
        evaluation "docs/evaluation.md"
        migrating "docs/migrating.md"
        scaling_out "docs/scaling-out.md"
        clouds "docs/clouds.md"
        providers "docs/providers.md"
        shell "docs/shell.md"
        local "docs/local-model.md"
        long_runs "docs/long-runs.md"
        many_tools "docs/many-tools.md"
        mcp "docs/mcp.md"
        skills "docs/skills.md"
        guidance "docs/guidance.md"
        sloppy_models "docs/sloppy-models.md"
        the_loop "docs/loop.md"
        tools "docs/tools.md"
    }
}
