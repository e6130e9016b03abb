//! What is kept from commands inside the root: hidden files, and what git would run.

use std::fs;

use handloop_shell::{Hidden, Sandbox, Shell};
use tempfile::TempDir;

use crate::{assert_all_refused, assert_mentions, run};

const GIT: &str = "git -c user.name=a -c user.email=a@b";

async fn project(more: &str) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    let script = format!(
        "set -e; git init -q; echo KEY=open > a.txt; git add .; {GIT} commit -qm first
        mkdir -p app/.docker; echo KEY=SECRET | tee .env app/.docker/config.json; {more}"
    );
    run(&Shell::unconfined(&root).unwrap(), &script, 60).await.unwrap();
    root
}

fn confined(root: &TempDir) -> Shell {
    Shell::sandboxed(root, Sandbox::new().allow_development()).unwrap()
}

#[tokio::test]
async fn a_hidden_file_cannot_be_read_changed_or_given_another_name() {
    let root = project("").await;
    let shell = confined(&root);
    fs::write(root.path().join("later.pem"), "SECRET").unwrap();
    let commands = [
        "grep -rn KEY .",
        "git diff --no-index a.txt .env",
        "cat later.pem",
        "cat app/../.env",
        "cd app/.docker && cat config.json",
        "cat /proc/self/cwd/.env",
        "ln -s .env soft && cat soft",
        "ln .env hard",
        "mv .env plain",
        "mv app/.docker app/docker",
        "mv app $TMPDIR/app",
        "mv a.txt .env",
        "rm .env",
        ": > .env",
        "chmod 666 .env",
        "echo 'run me' > .envrc",
        "perl -e 'sysopen F, \".env\", 010000000; open G, \"/proc/self/fd/\".fileno(F) or die $!'",
    ];
    assert_all_refused(&shell, &commands).await;
    assert_eq!(fs::read_to_string(root.path().join(".env")).unwrap(), "KEY=SECRET\n");
    // A folder can move if what is hidden in it stays so.
    run(&shell, "mv app web && echo x > $TMPDIR/test.key", 60).await.unwrap();
}

#[tokio::test]
async fn the_host_can_hide_more_and_reveal() {
    let root = project("mkdir customers; echo SECRET > customers/ada; echo SECRET > log").await;
    let hidden = Hidden::new().hide("/customers/").hide_path(root.path().join("log"));
    let shell = Shell::sandboxed(&root, Sandbox::new().with_hidden(hidden).reveal(".env")).unwrap();
    assert_all_refused(&shell, &["cat customers/ada", "mv customers c", "cat log"]).await;
    assert_mentions(&run(&shell, "cat .env", 60).await.unwrap(), &["SECRET"]);

    let other = tempfile::tempdir().unwrap();
    let shell = Shell::sandboxed(&other, Sandbox::new().allow_reading(root.path())).unwrap();
    assert_all_refused(&shell, &[&format!("cat {}/.env", root.path().display())]).await;
}

#[tokio::test]
async fn git_shows_its_remotes_without_their_credentials() {
    let root = project(
        "git remote add origin https://ada:SECRET@example.com/shop.git
        git remote add mirror 'https://example.com/copy.git?token=SECRET'
        git config remote.origin.proxy ada:SECRET@proxy:3128
        git config http.https://example.com/.extraHeader 'Authorization: SECRET'
        git config url.https://SECRET@example.com/.insteadOf https://example.com/
        git config github.token SECRET",
    )
    .await;
    let shell = confined(&root);
    let text = run(&shell, "git remote -v; git config -l; cat .git/config", 60).await.unwrap();
    assert!(text.contains("https://example.com/shop.git") && !text.contains("SECRET"), "{text}");
    // What git would write back lacks them.
    assert_all_refused(&shell, &["git config user.name Ada"]).await;
    assert_mentions(&fs::read_to_string(root.path().join(".git/config")).unwrap(), &["ada:SECRET"]);
}

#[tokio::test]
async fn a_committed_secret_is_in_no_diff_and_stays_in_the_next_commit() {
    let commit = format!("{GIT} commit -qam more");
    let root = project(&format!(
        "git add -f .env; {commit}; echo KEY=SECRET2 > .env; touch -d 2001-01-01 .env; {commit}"
    ))
    .await;
    let shell = confined(&root);
    for command in [
        "git log -p",
        "git show HEAD:.env HEAD~:.env",
        "git grep KEY HEAD",
        "git diff -a HEAD~2 HEAD",
    ] {
        let text = run(&shell, command, 60).await.unwrap();
        assert!(text.lines().count() > 1 && !text.contains("SECRET"), "{text}");
    }
    let script = format!("echo x > b.txt && git add -A && {commit} && git show --stat --format=");
    assert_mentions(&run(&shell, &script, 60).await.unwrap(), &["b.txt", "1 file changed"]);
}

#[tokio::test]
async fn nothing_can_be_left_for_git_to_run() {
    let root = project("git init -q vendored; git config core.hooksPath tools/hooks").await;
    let commands = [
        "echo x > .git/hooks/pre-commit",
        "echo x > vendored/.git/hooks/pre-commit",
        "cp a.txt hook && mv hook .git/hooks/pre-commit",
        "ln a.txt .git/hooks/pre-commit",
        "ln -s ../../a.txt .git/hooks/pre-commit",
        "mv .git/hooks/pre-commit.sample .git/hooks/pre-commit",
        "mkdir mine && cp a.txt mine/pre-commit && rm -r .git/hooks && mv mine .git/hooks",
        "mkdir -p tools/hooks && echo x > tools/hooks/pre-commit",
        "git config core.fsmonitor x",
        "git config alias.st '!x'",
        "echo '[core] pager = x' >> .git/config",
        "echo ../mine > .git/commondir",
        "echo 'gitdir: ../mine' > app/.git",
        "mv .git old",
        "cp .git/HEAD HEAD",
        "ln -sf ../../outside .git/COMMIT_EDITMSG",
        "git init -q $TMPDIR/new && echo x > $TMPDIR/new/.git/hooks/post-checkout && mv $TMPDIR/new .",
    ];
    assert_all_refused(&confined(&root), &commands).await;
}

#[tokio::test]
async fn git_can_still_begin_a_repository_branch_stash_and_commit() {
    let root = tempfile::tempdir().unwrap();
    let script = "set -e; git init -q; git config user.name Ada; git config user.email a@b
        echo a > f; git add f; git commit -qm one; git checkout -qb hooks/config
        echo b > f; git stash -q; git stash pop -q; git commit -qam two; git gc -q
        git log --format='%an %s'; git config core.symlinks || echo links";
    let text = run(&confined(&root), script, 60).await.unwrap();
    assert_eq!(text, "Ada two\nAda one\nlinks\n[Exit code 0.]");
}
