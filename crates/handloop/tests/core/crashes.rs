//! Kills a real process in the middle of a journalled run. That process is this test program.
#![cfg(unix)]

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use handloop::{FileJournal, Run, WithContext, tool_fn};

use crate::journal::{keys, see_through, worker};

#[tokio::test]
#[ignore = "it is the process that the other tests here start"]
async fn victim() {
    let Some(folder) = std::env::var_os("VICTIM_FOLDER").map(PathBuf::from) else { return };
    let Ok(journal) = FileJournal::open(folder.join("journal")).await else {
        std::process::exit(7)
    };
    let agent = worker(|name| {
        let (folder, own) = (folder.clone(), name.to_owned());
        tool_fn(name, "Keeps a ledger.", move |WithContext((), context): WithContext<()>| {
            let mut ledger =
                File::options().append(true).create(true).open(folder.join("ledger")).unwrap();
            ledger.write_all(format!("{own} {}\n", context.idempotency_key()).as_bytes()).unwrap();
            let wait = folder.join("wait");
            async move {
                tokio::time::sleep(Duration::from_millis(1)).await;
                while wait.exists() {
                    tokio::time::sleep(Duration::from_millis(5)).await;
                }
                Ok("done".into())
            }
        })
    });
    see_through(&agent, &mut Run::open(journal).await.unwrap()).await;
}

fn start(folder: &Path) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "crashes::victim"]).env("VICTIM_FOLDER", folder);
    command.stdout(Stdio::null()).spawn().unwrap()
}

fn ledger(folder: &Path) -> Vec<String> {
    fs::read_to_string(folder.join("ledger")).unwrap_or_default().lines().map(Into::into).collect()
}

#[tokio::test]
async fn after_sigkill_at_200_seeded_points_no_write_runs_twice_and_no_result_is_lost() {
    let (mut rng, mut kills, mut interrupted) = (fastrand::Rng::with_seed(5), 0, 0);
    while kills < 200 {
        let folder = tempfile::tempdir().unwrap();
        let (folder, journal) = (folder.path(), folder.path().join("journal"));
        // The point is a size of the journal, and then a moment more.
        let (mut victim, bytes) = (start(folder), rng.u64(1..5500));
        while journal.metadata().map_or(0, |file| file.len()) < bytes
            && victim.try_wait().unwrap().is_none()
        {
            std::thread::sleep(Duration::from_micros(50));
        }
        std::thread::sleep(Duration::from_micros(rng.u64(..1500)));
        victim.kill().unwrap();
        kills += usize::from(!victim.wait().unwrap().success());

        let before =
            FileJournal::load(&journal).await.map(|run| run.records().to_vec()).unwrap_or_default();
        let (earlier, [_, finished]) = (ledger(folder).len(), keys(&before));
        assert!(start(folder).wait().unwrap().success());
        assert!(FileJournal::load(&journal).await.unwrap().records().starts_with(&before));
        let lines = ledger(folder);
        assert!(
            lines[earlier..].iter().all(|line| !finished.contains(line.split_once(' ').unwrap().1))
        );
        let writes: Vec<_> = lines.iter().filter(|line| line.starts_with("write")).collect();
        assert_eq!(writes.iter().collect::<HashSet<_>>().len(), writes.len());
        interrupted += usize::from(fs::read_to_string(&journal).unwrap().contains("checked"));
    }
    assert!(interrupted > 0, "no kill fell inside a write");
}

#[test]
fn of_two_processes_on_one_journal_one_proceeds() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("wait"), "").unwrap();
    let mut both = [start(folder.path()), start(folder.path())];
    while both.iter_mut().all(|child| child.try_wait().unwrap().is_none()) {
        std::thread::sleep(Duration::from_millis(5));
    }
    fs::remove_file(folder.path().join("wait")).unwrap();
    let codes: HashSet<_> = both.iter_mut().map(|child| child.wait().unwrap().code()).collect();
    assert_eq!((codes, ledger(folder.path()).len()), ([Some(0), Some(7)].into(), 7));
}
