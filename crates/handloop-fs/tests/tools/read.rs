use std::io::{Seek, SeekFrom, Write};

use handloop::json;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::support::*;

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let project = Project::new(&[]);
    for bytes in savings("name = Müller\ncafé = 2\n") {
        project.put("f", &bytes);
        let text = without_guess(&project.read("f").await.unwrap(), &bytes);
        assert_eq!(text, "1: name = Müller\n2: café = 2", "{bytes:?}");
    }
    project.put("f", b"\xff\xfeo\0k\0");
    assert_eq!(project.read("f").await.unwrap(), "1: ok");
    project.put("f", b"\x82\xb1\x82\xf1\x82\xc9\x82\xbf\x82\xcd\x90\xa2\x8a\x45");
    assert_mentions(&project.read("f").await.unwrap(), &["Shift_JIS", "\n1: こんにちは世界"]);
}

#[tokio::test]
async fn a_short_file_in_a_legacy_encoding_is_said_to_be_a_guess() {
    let project = Project::new(&[]);
    for bytes in [&b"price = 5 \x80"[..], b"Tea,\xa32.50", b"25\xb0C"] {
        project.put("f", bytes);
        assert_mentions(&project.read("f").await.unwrap(), &["is a guess"]);
        assert_mentions(&project.search("5").await, &["is a guess"]);
    }
}

#[tokio::test]
async fn a_page_says_how_to_continue_and_where_the_file_ends() {
    let project = Project::new(&[("f", "a\nb\nc\nd"), ("empty", "")]);
    let page =
        project.call("read_file", json!({"path": "f", "offset": 2, "limit": 2})).await.unwrap();
    assert_eq!(page, "2: b\n3: c\n[Lines 2-3 of 4. To continue, use `offset` 4.]");
    let beyond = project
        .call("read_file", json!({"path": "f", "offset": u64::MAX, "limit": u64::MAX}))
        .await;
    assert_mentions(&beyond.unwrap_err(), &["only 4 lines"]);
    assert_mentions(&project.read("empty").await.unwrap(), &["is empty"]);
}

#[tokio::test]
async fn a_huge_line_is_cut_between_characters_and_marked() {
    let project = Project::new(&[("f", &format!("a{}\nnext", "é".repeat(2_500_000)))]);
    let text = project.read("f").await.unwrap();
    assert!(text.len() < 2200 && !text.contains(['\u{fffd}', 'Ã']));
    assert_mentions(&text, &["5000001 bytes", "\n2: next"]);
    assert!(
        project.call("read_file", json!({"path": "f", "limit": 1})).await.unwrap().len() > 30_000
    );
}

#[tokio::test]
async fn a_few_lines_of_a_huge_file_come_without_reading_it_all() {
    let project = Project::new(&[("log", &"entry\n".repeat(20_000))]);
    let mut file = std::fs::File::options().write(true).open(project.path("log")).unwrap();
    file.seek(SeekFrom::Start(2 << 30)).unwrap();
    file.write_all(b"\n").unwrap();
    let text = project.call("read_file", json!({"path": "log", "limit": 5})).await.unwrap();
    assert_mentions(&text, &["5: entry\n", "2147483649 bytes", "`offset` 6"]);
}

#[tokio::test]
async fn a_binary_file_or_a_folder_gets_a_short_answer() {
    let project = Project::new(&[("src/a.rs", "")]);
    project.put("p.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    assert_eq!(
        project.read("p.png").await.unwrap_err(),
        "`p.png` is a binary file of 16 bytes. Only text can be read."
    );
    assert_mentions(&project.read("src").await.unwrap_err(), &["is a folder", "src/a.rs"]);
}

#[tokio::test]
async fn a_missing_or_invented_path_shows_the_nearest_real_ones() {
    let project = Project::new(&[
        ("src/config.rs", ""),
        ("src/main.rs", "const RETRY_LIMIT: u8 = 3;"),
        ("README.md", ""),
    ]);
    for path in ["src/confg.rs", "config.rs", "/home/user/project/src/config.rs", "lib/config.py"] {
        assert_mentions(
            &project.read(path).await.unwrap_err(),
            &["nearest real paths: src/config.rs"],
        );
    }
    assert_mentions(
        &project.read("retry_limit.txt").await.unwrap_err(),
        &["README.md", "src/main.rs:1: const RETRY_LIMIT"],
    );
    for path in ["a\0b".into(), "a/".repeat(100_000), "x".repeat(300)] {
        assert_mentions(&project.read(&path).await.unwrap_err(), &["README.md"]);
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn the_exact_name_comes_first_and_then_the_only_look_alike() {
    let project =
        Project::new(&[("cafe\u{301}/1\u{202f}PM.txt", "a"), ("Twin", "b"), ("twin", "c")]);
    for path in ["café/1 PM.txt", "CAFÉ\\1 pm.txt", " \"./café/1 PM.txt\" "] {
        assert_mentions(&project.read(path).await.unwrap(), &["1: a"]);
    }
    assert_eq!(project.read("twin").await.unwrap(), "1: c");
    assert_mentions(&project.read("TWIN").await.unwrap_err(), &["Twin, twin"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn following_the_pages_gives_every_line_once(lines in prop::collection::vec("[a-zé ]{0,90}", 1..80), budget in 800..3000_usize) {
        let project = Project { budget, ..Project::new(&[("f", &(lines.join("\r\n") + "\r\n"))]) };
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let (mut seen, mut offset) = (Vec::new(), Some(1));
        while let Some(from) = offset.take() {
            let page = runtime.block_on(project.call("read_file", json!({"path": "f", "offset": from}))).unwrap();
            for line in page.split('\n') {
                match line.split_once("`offset` ") {
                    Some((_, next)) => offset = next.trim_end_matches(".]").parse::<u32>().ok(),
                    None => seen.push(line.split_once(": ").unwrap().1.to_owned()),
                }
            }
        }
        prop_assert_eq!(seen, lines);
    }
}
