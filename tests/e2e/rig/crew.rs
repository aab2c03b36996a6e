//! A project with agents that hiveform runs.

use std::fs;
use std::ops::Deref;

use super::{Rig, Run, wait_until};

/// A project whose agents end when it is dropped.
pub struct Crew(pub Rig);

impl Deref for Crew {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.0
    }
}

impl Crew {
    pub fn confirm(&self) -> Run {
        self.hiveform(&["apply", "--confirm"])
    }

    /// One line of `explain`.
    pub fn agent(&self, branch: &str, label: &str) -> String {
        let explained = self.hiveform(&["explain", &format!("agent.{branch}")]).stdout;
        let value = explained.lines().find_map(|line| line.trim().strip_prefix(label));
        value.unwrap_or_default().trim_start_matches([' ', ':', '=']).to_owned()
    }

    /// Waits for the owners and terminals too, which take a moment longer than their agents.
    #[track_caller]
    pub fn assert_nothing_runs(&self) {
        wait_until("no process is left", || {
            let mut count = 0;
            self.each_process(|_| count += 1);
            count == 0
        });
    }

    /// Those whose folder is, or was, in the rig.
    fn each_process(&self, act: impl FnMut(&sysinfo::Process)) {
        let mut system = sysinfo::System::new().unwrap();
        let folders = sysinfo::ProcessRefreshKind::nothing().with_cwd(sysinfo::UpdateKind::Always);
        system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::All, true, folders);
        let is_own = |it: &&sysinfo::Process| it.cwd().is_some_and(|it| it.starts_with(&self.root));
        system.processes().values().filter(is_own).for_each(act);
    }

    pub fn landed(&self) -> Vec<String> {
        let format = "--format=%(trailers:key=Hiveform-Workspace,valueonly,separator=)";
        let log = self.git(&self.root.join("origin.git"), &["log", "--reverse", format, "main"]);
        log.split_whitespace().map(Into::into).collect()
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = walkdir::WalkDir::new(&self.home).into_iter().flatten();
            let names = ["sweep.log", "agent.log"];
            for log in logs.filter(|it| names.iter().any(|name| it.file_name() == *name)) {
                let text = fs::read_to_string(log.path()).unwrap_or_default();
                println!("{}:\n{text}", log.path().display());
            }
            println!("{}", self.hiveform(&["plan"]));
        }
        self.each_process(|process| _ = process.kill());
    }
}
