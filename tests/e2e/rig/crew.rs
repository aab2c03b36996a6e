//! A project with agents that hiveform runs.

use std::fs;
use std::ops::Deref;

use super::{Rig, Run};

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
            for log in logs.filter(|it| it.file_name() == "sweep.log") {
                println!("{}", fs::read_to_string(log.path()).unwrap_or_default());
            }
            println!("{}", self.hiveform(&["plan"]));
        }
        let mut system = sysinfo::System::new().unwrap();
        let folders = sysinfo::ProcessRefreshKind::nothing().with_cwd(sysinfo::UpdateKind::Always);
        system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::All, true, folders);
        let own = system
            .processes()
            .values()
            .filter(|it| it.cwd().is_some_and(|it| it.starts_with(&self.root)));
        own.for_each(|process| _ = process.kill());
    }
}
