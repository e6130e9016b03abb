use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex},
    time::Duration,
};

use handloop_local::Stage;
use sha2::{Digest, Sha256};

use crate::checkpoint::*;

fn converted(checkpoint: &Checkpoint) -> PathBuf {
    let files =
        checkpoint.cache().join("handloop").read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.into_iter().find(|path| path.extension().unwrap() == "gguf").unwrap()
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    Cut,
    Garbled,
    Down,
    Refused,
    /// The connection stays open and silent, from the start or halfway through the weights.
    Silent,
    Stalled,
}

/// Serves a checkpoint on loopback as the hub would, with a fault in its weights' download.
fn hub(checkpoint: &Checkpoint, fault: Arc<Mutex<Fault>>) -> String {
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), checkpoint.folder());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut held = Vec::new();
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().remove(0);
            let name = request.split(' ').nth(1).unwrap().rsplit('/').next().unwrap();
            let has_revision =
                request.contains("/resolve/main/") || request.contains("/resolve/v2/");
            let Some(mut body) = fs::read(folder.join(name)).ok().filter(|_| has_revision) else {
                let _ = socket.write_all(b"HTTP/1.1 404 No\r\nconnection: close\r\n\r\n");
                continue;
            };
            let hash: String =
                Sha256::digest(&body).iter().map(|byte| format!("{byte:02x}")).collect();
            let head = format!(
                "HTTP/1.1 200 OK\r\nconnection: close\r\netag: \"{hash}\"\r\nx-repo-commit: {}\r\ncontent-length: {}\r\n\r\n",
                "a".repeat(40),
                body.len()
            );
            match *fault.lock().unwrap() {
                Fault::Down => continue,
                Fault::Silent => {
                    held.push(socket);
                    continue;
                }
                _ if request.starts_with("HEAD") => body.clear(),
                Fault::Refused => {
                    let _ = socket.write_all(
                        b"HTTP/1.1 403 No\r\nconnection: close\r\n\r\n{\"error\": \"No.\"}",
                    );
                    continue;
                }
                Fault::Stalled if name == "model.safetensors" => {
                    body.truncate(9000);
                    held.push(socket.try_clone().unwrap());
                }
                Fault::Cut if name == "model.safetensors" => body.truncate(9000),
                Fault::Garbled if name == "model.safetensors" => body[9000] ^= 1,
                _ => {}
            }
            let _ = socket.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    url
}

#[tokio::test]
async fn each_failed_download_is_explained_the_next_try_recovers_and_then_it_works_offline() {
    let (checkpoint, fault) = (Checkpoint::new(), Arc::new(Mutex::new(Fault::None)));
    let url = hub(&checkpoint, fault.clone());
    let stages = Arc::new(Mutex::new(Vec::new()));
    let load = async |next| {
        *fault.lock().unwrap() = next;
        stages.lock().unwrap().clear();
        let stages = stages.clone();
        let builder = checkpoint.builder("owner/tiny").hub_url(&url);
        builder
            .on_progress(move |progress| stages.lock().unwrap().push(progress.stage))
            .load()
            .await
    };
    assert_fails(load(Fault::Down).await, "cannot download config.json");
    assert_fails(load(Fault::Refused).await, "an error from the hub");
    assert_fails(load(Fault::Cut).await, "cannot download model.safetensors");
    assert_fails(load(Fault::Garbled).await, "was damaged (its hash is not the hub's)");
    load(Fault::None).await.unwrap();
    stages.lock().unwrap().dedup();
    assert_eq!(*stages.lock().unwrap(), [Stage::Downloading, Stage::Converting, Stage::Loading]);
    load(Fault::Down).await.unwrap();
    assert!(stages.lock().unwrap().iter().all(|stage| *stage == Stage::Loading));
}

#[tokio::test]
async fn a_damaged_copy_is_removed_and_made_anew() {
    let checkpoint = Checkpoint::new();
    let damages: [fn(&mut Vec<u8>); 3] =
        [|bytes| bytes[20_000] ^= 1, |bytes| bytes.truncate(500), Vec::clear];
    for damage in damages {
        checkpoint.load().await.unwrap();
        let mut bytes = fs::read(converted(&checkpoint)).unwrap();
        damage(&mut bytes);
        fs::write(converted(&checkpoint), bytes).unwrap();
        assert_fails(checkpoint.load().await, "was damaged and has been removed");
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_full_disk_or_an_interrupted_conversion_leaves_nothing_in_the_way() {
    let checkpoint = Checkpoint::new();
    checkpoint.load().await.unwrap();
    let copy = converted(&checkpoint);
    fs::remove_file(&copy).unwrap();
    std::os::unix::fs::symlink("/dev/full", copy.with_extension("partial")).unwrap();
    assert_fails(checkpoint.load().await, "No space left on device");
    fs::write(copy.with_extension("partial"), "half a file").unwrap();
    let (first, second) = tokio::join!(checkpoint.load(), checkpoint.load());
    assert!(first.is_ok() && second.is_ok() && !copy.with_extension("partial").exists());
}

#[tokio::test]
async fn a_users_own_gguf_is_read_and_never_removed() {
    let checkpoint = Checkpoint::new();
    checkpoint.load().await.unwrap();
    let (folder, bytes) =
        (checkpoint.0.path().join("own"), fs::read(converted(&checkpoint)).unwrap());
    let file = folder.join("Tiny.GGUF");
    fs::create_dir(&folder).unwrap();
    fs::write(&file, &bytes).unwrap();
    assert!(
        checkpoint.builder(&file).load().await.is_ok()
            && checkpoint.builder(&folder).load().await.is_ok()
    );

    for length in [0, 100, bytes.len() - 1000] {
        fs::write(&file, &bytes[..length]).unwrap();
        assert_fails(checkpoint.builder(&file).load().await, "Tiny.GGUF is damaged");
    }
    let at = bytes.windows(5).position(|bytes| bytes == b"llama").unwrap();
    fs::write(&file, [&bytes[..at], b"mamba", &bytes[at + 5..]].concat()).unwrap();
    assert_fails(checkpoint.builder(&file).load().await, "architecture is `mamba`");
}

#[tokio::test]
async fn what_cannot_be_run_is_refused_by_name() {
    let checkpoint = Checkpoint::new();
    for (key, value, expected) in [
        ("model_type", "qwen3".into(), "architecture is `qwen3`"),
        ("rope_scaling", handloop::json!({"factor": 8}), "RoPE"),
        ("hidden_size", 64.into(), "token_embd.weight"),
    ] {
        let mut config = Checkpoint::config();
        config[key] = value;
        checkpoint.put_json("config.json", &config);
        assert_fails(checkpoint.load().await, expected);
    }
    for source in ["missing.gguf", "./models/missing.gguf", "models/missing.gguf", "../up"] {
        assert_fails(checkpoint.builder(source).load().await, "no file or folder");
    }
}

#[tokio::test]
async fn a_download_that_stalls_fails_and_the_next_try_recovers() {
    let (checkpoint, fault) = (Checkpoint::new(), Arc::new(Mutex::new(Fault::None)));
    let url = hub(&checkpoint, fault.clone());
    let builder = || checkpoint.builder("owner/tiny").hub_url(&url);
    for next in [Fault::Silent, Fault::Stalled] {
        *fault.lock().unwrap() = next;
        let impatient = builder().stall_timeout(Duration::from_secs(1));
        assert_fails(impatient.load().await, "nothing arrived for 1s");
    }
    *fault.lock().unwrap() = Fault::None;
    builder().load().await.unwrap();
}

#[tokio::test]
async fn shards_are_fetched_at_the_revision_that_is_named_or_pinned() {
    let checkpoint = Checkpoint::of("smollm3");
    let url = hub(&checkpoint, Arc::new(Mutex::new(Fault::None)));
    let builder = |source| checkpoint.builder(source).hub_url(&url);
    builder("owner/tiny").revision("v2").load().await.unwrap();
    assert_fails(builder("owner/tiny").revision("v3").load().await, "has no config.json");
    // This hub has `main`, but not the commit that is pinned.
    assert_fails(builder("HuggingFaceTB/SmolLM3-3B").load().await, "has no config.json");
    builder("HuggingFaceTB/SmolLM3-3B").revision("main").load().await.unwrap();
}

/// The environment belongs to the whole process, so this runs itself again with each value.
#[tokio::test]
async fn the_offline_switch_is_read_as_the_hubs_own_client_reads_it() {
    if let Ok(expected) = std::env::var("EXPECTED_ERROR") {
        let checkpoint = Checkpoint::new();
        let url = hub(&checkpoint, Arc::new(Mutex::new(Fault::Refused)));
        return assert_fails(checkpoint.builder("owner/tiny").hub_url(url).load().await, &expected);
    }
    for (name, value, expected) in [
        ("HF_HUB_OFFLINE", "1", "HF_HUB_OFFLINE forbids"),
        ("HF_HUB_OFFLINE", "True", "HF_HUB_OFFLINE forbids"),
        ("TRANSFORMERS_OFFLINE", "yes", "HF_HUB_OFFLINE forbids"),
        ("HF_HUB_OFFLINE", "0", "an error from the hub"),
    ] {
        let mut test = Command::new(std::env::current_exe().unwrap());
        test.arg("the_offline_switch").env_remove("HF_HUB_OFFLINE");
        let output = test.env(name, value).env("EXPECTED_ERROR", expected).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{name}={value}");
    }
}

#[tokio::test]
#[cfg(unix)]
async fn a_cache_that_another_program_filled_is_read_and_nothing_in_it_is_removed() {
    let checkpoint = Checkpoint::new();
    let url = hub(&checkpoint, Arc::new(Mutex::new(Fault::None)));
    let load = async || checkpoint.builder("owner/tiny").hub_url(&url).load().await;
    load().await.unwrap();
    // huggingface_hub keeps the content in a shared store, under a hash of another kind.
    let repository = checkpoint.cache().join("hub/models--owner--tiny");
    let link = repository.join(format!("snapshots/{}/model.safetensors", "a".repeat(40)));
    let (blob, shared) = (link.canonicalize().unwrap(), checkpoint.cache().join("b".repeat(64)));
    fs::rename(&blob, &shared).unwrap();
    std::os::unix::fs::symlink(&shared, &blob).unwrap();
    fs::remove_file(converted(&checkpoint)).unwrap();
    load().await.unwrap();

    fs::remove_file(converted(&checkpoint)).unwrap();
    fs::write(&shared, "damaged").unwrap();
    assert_fails(load().await, "is damaged (its hash is not the hub's); delete");
    assert_eq!(fs::read(&link).unwrap(), b"damaged");
}
