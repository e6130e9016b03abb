use std::{
    fs,
    net::{TcpListener, UdpSocket},
};

use handloop_shell::{Sandbox, Shell};

use crate::{assert_mentions, eventually, run};

/// A folder that holds the root, and a file beside it.
fn outer() -> (tempfile::TempDir, std::path::PathBuf) {
    let outer = tempfile::tempdir().unwrap();
    let root = outer.path().join("root");
    fs::create_dir(&root).unwrap();
    fs::write(outer.path().join("private"), "SECRET").unwrap();
    (outer, root)
}

#[tokio::test]
async fn files_outside_cannot_be_read_or_changed_and_the_model_is_told_why() {
    let (outer, root) = outer();
    let shell = Shell::sandboxed(&root, Sandbox::new()).unwrap();
    for command in [
        "cat ../private",
        "ls ..",
        "echo x > ../new",
        "echo x > ../private",
        "truncate -s0 ../private",
        "rm ../private",
        "mv ../private .",
        "ln ../private hard",
        "ln -s ../private soft && cat soft",
        "bash -c 'cat ../private'",
    ] {
        let text = run(&shell, command, 60).await.expect_err(command);
        assert!(text.contains("The sandbox probably denied") && !text.contains("SECRET"), "{text}");
    }
    assert_eq!(fs::read_to_string(outer.path().join("private")).unwrap(), "SECRET");
    assert!(!outer.path().join("new").exists());
    assert_mentions(
        &run(&Shell::unconfined(&root).unwrap(), "cat ../private", 60).await.unwrap(),
        &["SECRET"],
    );
}

#[tokio::test]
async fn the_root_and_a_private_folder_can_be_written_and_that_folder_goes_with_the_shell() {
    let (_outer, root) = outer();
    let shell = Shell::sandboxed(&root, Sandbox::new()).unwrap();
    let text =
        run(&shell, "mkdir d && echo x > d/f && mv d/f g && echo y >/dev/null && mktemp", 60)
            .await
            .unwrap();
    let temporary = std::path::Path::new(text.lines().next().unwrap());
    assert!(root.join("g").exists() && temporary.exists());
    drop(shell);
    eventually(|| !temporary.exists()).await;
}

#[tokio::test]
async fn the_host_can_allow_more() {
    let (outer, root) = outer();
    let reading = Shell::sandboxed(&root, Sandbox::new().allow_reading(outer.path())).unwrap();
    assert!(
        run(&reading, "cat ../private", 60).await.is_ok()
            && run(&reading, "touch ../new", 60).await.is_err()
    );
    let writing = Shell::sandboxed(&root, Sandbox::new().allow_writing(outer.path())).unwrap();
    run(&writing, "touch ../new", 60).await.unwrap();
    let missing = Shell::sandboxed(&root, Sandbox::new().allow_reading(root.join("typo")));
    assert_mentions(&missing.unwrap_err().to_string(), &["cannot allow", "typo"]);
}

#[tokio::test]
async fn tcp_is_closed_unless_allowed() {
    let (_outer, root) = outer();
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [port, other] = listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
    let connect = async |sandbox| {
        run(
            &Shell::sandboxed(&root, sandbox).unwrap(),
            &format!("echo > /dev/tcp/127.0.0.1/{port}"),
            60,
        )
        .await
    };
    assert_mentions(&connect(Sandbox::new()).await.unwrap_err(), &["sandbox", "no network"]);
    connect(Sandbox::new().allow_tcp_port(other)).await.unwrap_err();
    connect(Sandbox::new().allow_tcp_port(port)).await.unwrap();
    connect(Sandbox::new().allow_tcp()).await.unwrap();
}

fn kernel_is_at_least(wanted: [u32; 2]) -> bool {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let numbers = release.split(['.', '-']).take(2).map(|number| number.parse::<u32>().unwrap());
    numbers.ge(wanted)
}

#[tokio::test]
async fn udp_is_closed_from_linux_7_2_unless_allowed() {
    let (_outer, root) = outer();
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let command = format!("echo > /dev/udp/127.0.0.1/{}", socket.local_addr().unwrap().port());
    let send = async |sandbox| run(&Shell::sandboxed(&root, sandbox).unwrap(), &command, 60).await;
    for closed in [Sandbox::new(), Sandbox::new().allow_tcp_port(1)] {
        let is_refused = send(closed).await.is_err_and(|text| text.contains("sandbox"));
        assert_eq!(is_refused, kernel_is_at_least([7, 2]));
    }
    send(Sandbox::new().allow_udp()).await.unwrap();
    send(Sandbox::new().allow_tcp()).await.unwrap();
}

#[tokio::test]
async fn an_outside_unix_socket_is_closed_from_linux_7_1() {
    let (outer, root) = outer();
    let _listener = std::os::unix::net::UnixListener::bind(outer.path().join("socket")).unwrap();
    let connect = "perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0); connect(S, pack_sockaddr_un(\"../socket\")) or die $!'";
    run(&Shell::unconfined(&root).unwrap(), connect, 60).await.unwrap();
    let confined = run(&Shell::sandboxed(&root, Sandbox::new()).unwrap(), connect, 60).await;
    assert_eq!(confined.is_err_and(|text| text.contains("sandbox")), kernel_is_at_least([7, 1]));
}
