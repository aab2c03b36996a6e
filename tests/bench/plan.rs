//! `plan`, beside worktrunk's listing and OpenTofu's plan.

use std::fs::File;
use std::process::Command;

use rusqlite::Connection;

use crate::measure::{Prepare, compare, is_installed};
use crate::rig::{Rig, write};
use crate::swarm::{Size, Swarm, USUAL, settle_index};

pub fn usual() {
    let Swarm { rig, .. } = &Swarm::new(USUAL);
    assert_archives(rig, USUAL.finished);
    beside_worktrunk("`plan`, usual swarm", rig);
}

pub fn unchanged() {
    for size in [USUAL, Size { workspaces: 300, files: 20, messages: 500_000, ..USUAL }] {
        let Swarm { rig, .. } = &Swarm::new(Size { finished: 0, ..size });
        rig.hiveform(&["apply", "--confirm", "--target", "store"]).exits(0);
        rig.assert_converged();
        let tofu = |args: &[&str]| program(rig, "tofu", args);
        let peer = is_installed("tofu").then(|| {
            let resource = |n| {
                format!("resource \"terraform_data\" \"w{n}\" {{\n  input = \"feat/w{n}\"\n}}\n")
            };
            write(
                &rig.repo.join("main.tf"),
                &(0..size.workspaces).map(resource).collect::<String>(),
            );
            rig.run(&mut tofu(&["apply", "-auto-approve"])).exits(0);
            || tofu(&["plan", "-detailed-exitcode"])
        });
        let work = format!("`plan`, no changes, {} workspaces", size.workspaces);
        let peer = peer.as_ref().map(|peer| ("`tofu plan`", peer as Prepare));
        compare(&work, 15, &|| rig.hiveform_command(&["plan", "--detailed-exitcode"]), peer);
    }
}

/// Every workspace is squashed half-way through the commits that the source has made since the fork.
pub fn squash() {
    for (workspaces, commits) in [(30, 0), (1, 500), (1, 5000), (30, 5000)] {
        let swarm = Swarm::new(Size { workspaces, files: 2000, messages: 0, finished: 0 });
        let rig = &swarm.rig;
        let commit = |file: String, text: String| {
            let header =
                "commit refs/heads/moved\ncommitter Dev <dev@example.com> 1767225600 +0000\ndata 0";
            format!("{header}\nM 644 inline {file}\ndata {}\n{text}\n", text.len())
        };
        let edit = |n: usize| {
            commit(format!("src/m{}/f{}.txt", n % 2000 / 40, n % 2000), format!("edit {n}\n"))
        };
        let squashes =
            swarm.ids.iter().map(|id| commit(format!("{id}.txt"), format!("the work of {id}\n")));
        let stream =
            (0..commits / 2).map(edit).chain(squashes).chain((commits / 2..commits).map(edit));
        let path = rig.root.join("stream");
        write(
            &path,
            &format!(
                "reset refs/heads/moved\nfrom refs/heads/main\n{}",
                stream.collect::<String>()
            ),
        );
        rig.run(program(rig, "git", &["fast-import", "--quiet"]).stdin(File::open(path).unwrap()))
            .exits(0);
        rig.git(&rig.repo, &["merge", "-q", "moved"]);
        rig.git(&rig.repo, &["push", "-q"]);
        let db = Connection::open(&swarm.database).unwrap();
        swarm.ids.iter().for_each(|id| swarm.set_gates(&db, id));
        assert_archives(rig, workspaces);
        beside_worktrunk(
            &format!("`plan`, {workspaces} squashed, source moved {commits} commits"),
            rig,
        );
    }
}

pub fn many_files() {
    for files in [5000, 50_000] {
        let size = Size { workspaces: 5, files, messages: 1000, finished: 2 };
        let Swarm { rig, .. } = &Swarm::new(size);
        assert_archives(rig, size.finished);
        beside_worktrunk(&format!("`plan`, 5 workspaces of {files} files, 2 finished"), rig);
    }
}

/// On the history of the clone that `LARGE_REPOSITORY` names. Each workspace holds the change of
/// one commit of its main line, which so becomes that workspace's squash.
pub fn real() {
    let Ok(clone) = std::env::var("LARGE_REPOSITORY") else { return };
    let swarm = Swarm::new(Size { files: 0, finished: 0, ..USUAL });
    let rig = &swarm.rig;
    let git = |args: &[&str]| rig.git(&rig.repo, args);
    git(&["fetch", "-q", "--no-tags", &clone, "HEAD"]);
    git(&["reset", "-q", "--hard", "FETCH_HEAD"]);
    git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
    git(&["commit-graph", "write", "--reachable"]);
    settle_index(&rig.repo.join(".git"));
    for (n, id) in swarm.ids.iter().enumerate() {
        let squash = format!("main~{}", 50 * (n + 1));
        let tree = swarm.worktree(id);
        rig.git(&tree, &["reset", "-q", "--hard", &format!("{squash}~")]);
        rig.git(&tree, &["read-tree", "-mu", &squash]);
        rig.git(&tree, &["commit", "-q", "--allow-empty", "-m", "Work"]);
        settle_index(&rig.repo.join(".git/worktrees").join(id));
    }
    let db = Connection::open(&swarm.database).unwrap();
    let files = git(&["ls-files"]).lines().count();
    let commits = git(&["rev-list", "--count", "HEAD"]);
    for done in [USUAL.finished, USUAL.workspaces] {
        swarm.ids[..done].iter().for_each(|id| swarm.set_gates(&db, id));
        let since = git(&["rev-list", "--count", &format!("feat/w{}..main", done - 1)]);
        assert!(!rig.outline().iter().any(|line| line.contains("unknown")));
        let work = format!(
            "`plan`, real history of {commits} commits and {files} files; {done} of 30 squashed, \
             up to {since} commits ago"
        );
        beside_worktrunk(&work, rig);
    }
}

fn assert_archives(rig: &Rig, count: usize) {
    assert_eq!(rig.outline().iter().filter(|line| line.ends_with(":archive")).count(), count);
}

/// Before any sweep a plan finds each proof itself. After one, it checks the recorded proofs.
fn beside_worktrunk(work: &str, rig: &Rig) {
    let list = || program(rig, "wt", &["list", "--format", "json"]);
    let peer = is_installed("wt").then_some(("`wt list --format json`", &list as Prepare));
    let plan = || rig.hiveform_command(&["plan"]);
    compare(&format!("{work}, before a sweep"), 15, &plan, peer);
    rig.hiveform(&["supervise"]).exits(0);
    compare(&format!("{work}, after a sweep"), 15, &plan, peer);
}

pub fn program(rig: &Rig, name: &str, args: &[&str]) -> Command {
    let mut command = rig.command(name, &rig.repo);
    command.args(args);
    command
}
