//! A server's process, from its start to its end.

use handloop_mcp::Connection;

use crate::{call, eventually, ourselves, scripted};

pub async fn all() {
    a_dead_server_is_started_again_and_its_last_call_is_not_repeated().await;
    a_server_has_time_to_leave_by_itself().await;
    a_server_that_stays_is_ended().await;
    a_death_is_noticed_though_a_child_holds_the_pipes().await;
    a_burst_of_notices_is_one_change().await;
}

async fn a_dead_server_is_started_again_and_its_last_call_is_not_repeated() {
    for era in ["newer", "brittle"] {
        let log = tempfile::NamedTempFile::new().unwrap();
        let tools = scripted::connection(era, &log).connect().await.unwrap().tools();
        for _ in 0..2 {
            assert!(call(&tools, "die").await.unwrap_err().message().contains("may or may not"));
            assert_eq!(call(&tools, "count").await.unwrap().as_text(), "Counted.");
        }
        assert_eq!(scripted::logged(&log).matches("die").count(), 2);
    }
}

async fn a_server_has_time_to_leave_by_itself() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let client = scripted::connection("older", &log).connect().await.unwrap();
    client.close().await;
    assert!(scripted::logged(&log).ends_with("saved\n"));
    assert!(call(&client.tools(), "count").await.unwrap_err().message().contains("did not run"));

    drop(scripted::connection("newer", &log).connect().await.unwrap());
    eventually(async || scripted::logged(&log).matches("saved").count() == 2).await;
}

async fn a_server_that_stays_is_ended() {
    let program = std::env::current_exe().unwrap();
    let deaf = ["-c", "trap '' TERM; exec \"$0\" by-hand", program.to_str().unwrap()];
    for connection in [ourselves("by-hand"), Connection::command("sh", deaf)] {
        let client = connection.connect().await.unwrap();
        let state = call(&client.tools(), "state").await.unwrap();
        assert!(crate::by_hand::is_alive(state.as_text()));
        client.close().await;
        assert!(!crate::by_hand::is_alive(state.as_text()));
    }
}

async fn a_death_is_noticed_though_a_child_holds_the_pipes() {
    let program = std::env::current_exe().unwrap();
    let parent =
        ["-c", "exec 3<&0; sleep 600 <&3 & exec \"$0\" by-hand", program.to_str().unwrap()];
    let tools = Connection::command("sh", parent).connect().await.unwrap().tools();
    assert!(call(&tools, "die").await.unwrap_err().message().contains("was lost"));
}

async fn a_burst_of_notices_is_one_change() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let client = scripted::connection("older", &log).connect().await.unwrap();
    call(&client.tools(), "grow").await.unwrap();
    eventually(async || client.tools().iter().any(|tool| tool.name() == "grown")).await;
    client.close().await;
    let log = scripted::logged(&log);
    assert!(log.matches("tools/list").count() <= 3, "{log}");
}
