use std::{
    fs,
    net::{TcpListener, UdpSocket},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram, UnixListener},
    },
};

use handloop_shell::{Sandbox, Shell};

use crate::{assert_all_refused, assert_mentions, eventually, run};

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
    let state = || {
        let metadata = fs::metadata(outer.path().join("private")).unwrap();
        (metadata.permissions(), metadata.modified().unwrap())
    };
    let before = state();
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
        "chmod 666 ../private",
        "chmod 666 soft",
        "chown $(id -u) ../private",
        "touch -d 2001-01-01 ../private",
        "perl -e 'truncate \"../private\", 0 or die $!'",
        "perl -MFcntl -e 'sysopen F, \"../private\", O_RDONLY | O_TRUNC or die $!'",
    ] {
        let text = run(&shell, command, 60).await.expect_err(command);
        assert!(text.contains("The sandbox probably denied") && !text.contains("SECRET"), "{text}");
    }
    assert_eq!(fs::read_to_string(outer.path().join("private")).unwrap(), "SECRET");
    assert!(!outer.path().join("new").exists());
    assert_eq!(state(), before);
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
    let through_handle = "perl -e 'open F, \"../private\"; chmod 0666, \\*F or die $!'";
    assert_all_refused(&reading, &[through_handle]).await;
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
    connect(Sandbox::new().allow_tcp()).await.unwrap();
    if let Err(why) = Shell::sandboxed(&root, Sandbox::new().allow_tcp_port(port)) {
        return assert_mentions(&why.to_string(), &["Linux 6.7 for a rule on ports"]);
    }
    connect(Sandbox::new().allow_tcp_port(other)).await.unwrap_err();
    connect(Sandbox::new().allow_tcp_port(port)).await.unwrap();
}

#[tokio::test]
async fn udp_is_closed_unless_allowed() {
    let (_outer, root) = outer();
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let command = format!("echo > /dev/udp/127.0.0.1/{}", socket.local_addr().unwrap().port());
    let send = async |sandbox| run(&Shell::sandboxed(&root, sandbox).unwrap(), &command, 60).await;
    assert_mentions(&send(Sandbox::new()).await.unwrap_err(), &["sandbox"]);
    send(Sandbox::new().allow_udp()).await.unwrap();
    send(Sandbox::new().allow_tcp()).await.unwrap();
}

#[tokio::test]
async fn outside_unix_sockets_and_other_protocols_are_closed() {
    let (outer, root) = outer();
    let _stream = UnixListener::bind(outer.path().join("stream")).unwrap();
    let _datagram = UnixDatagram::bind(outer.path().join("datagram")).unwrap();
    let name = format!("handloop-test-{}", std::process::id());
    let _abstract =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let connect = |to: &str| {
        format!("socket(S, AF_UNIX, SOCK_STREAM, 0) and connect(S, pack_sockaddr_un(\"{to}\"))")
    };
    for attempt in [
        connect("../stream"),
        connect(&format!("\\0{name}")),
        "socketpair(A, B, AF_UNIX, SOCK_DGRAM, 0) and send(A, 1, 0, pack_sockaddr_un(\"../datagram\"))".into(),
        "socket(S, AF_INET, SOCK_STREAM, 0) and listen(S, 1)".into(),
    ] {
        // Perl pads an abstract name with zeros, unless it is cut to its length.
        let pack = "sub pack_sockaddr_un { pack(\"Sa*\", AF_UNIX, $_[0]) }";
        let command = format!("perl -MSocket=AF_UNIX,AF_INET,SOCK_STREAM,SOCK_DGRAM -e '{pack} {attempt} or die $!'");
        run(&Shell::unconfined(&root).unwrap(), &command, 60).await.unwrap();
        assert_all_refused(&Shell::sandboxed(&root, Sandbox::new()).unwrap(), &[&command]).await;
    }
}

#[tokio::test]
async fn the_host_cannot_be_signalled_or_looked_into() {
    let (_outer, root) = outer();
    let shell = Shell::sandboxed(&root, Sandbox::new()).unwrap();
    let host = std::process::id();
    let commands = [
        format!("kill -0 {host}"),
        format!("cat /proc/{host}/environ"),
        format!("cat /proc/{host}/cmdline"),
        format!("ls /proc/{host}/cwd/"),
        format!("ln -s /proc/{host} host && cat host/maps"),
    ];
    assert_all_refused(&shell, &commands.each_ref().map(String::as_str)).await;
    run(&shell, "sleep 60 & kill $! && grep -q HOME=$HOME /proc/self/environ", 60).await.unwrap();
}
