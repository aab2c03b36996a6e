//! Random manifests.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fastrand::Rng;
use serde_json::json;

pub type Branch = &'static str;

pub const API: Branch = "api";
pub const UI: Branch = "ui/form";
pub const ODD: Branch = "x$(touch${IFS}pwned);'\"`id`&<b>%s";
pub const BRANCHES: [Branch; 4] = [API, UI, "docs", ODD];
/// Syntax to a shell, to SQL and to a terminal. Every title, prompt and message ends with it.
pub const AWKWARD: &str = "$(touch pwned) '); DROP TABLE registry; --\" \x1b]0;x\x07\x1b[2J";
pub const DUTIES: [&str; 6] = ["check", "land", "create", "archive", "retention", "agents"];
/// Values of `gates.land`.
pub const BY_COMMAND: &str = "['squash', '{branch}']";
pub const BUILT_IN: [&str; 3] = ["'squash'", "'merge'", "'rebase'"];
const IN_VAIN: &str = "['true', '{branch}']";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    UntilDone,
    Active,
    Archived,
    Absent,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Workspace {
    pub state: State,
    pub protect: bool,
    pub title: Option<u8>,
    pub after_api: bool,
}

/// The commands that it names are the scripts of [`super::world`].
#[derive(Debug, Clone, Default)]
pub struct Manifest {
    pub workspaces: BTreeMap<Branch, Workspace>,
    pub finishes_unmanaged: bool,
    pub setup: bool,
    /// hiveform runs the agents. Set for a world's whole life, since a workspace keeps its agent.
    pub is_headless: bool,
    pub check: Option<&'static str>,
    pub land: Option<&'static str>,
    /// Whether pruned bodies are archived.
    pub retention: Option<bool>,
    pub scheduler: Option<&'static str>,
    pub unattended: BTreeSet<&'static str>,
    pub hooks: bool,
    pub manages_anti_hall: bool,
}

pub fn prompt(branch: Branch) -> String {
    format!("Build {branch} {AWKWARD}")
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

impl Manifest {
    pub fn workspace(&mut self, branch: Branch) -> &mut Workspace {
        self.workspaces.entry(branch).or_default()
    }

    pub fn state(&self, branch: Branch) -> Option<State> {
        let declared = self.workspaces.get(branch).map(|workspace| workspace.state);
        declared.or(self.finishes_unmanaged.then_some(State::UntilDone))
    }

    /// A manifest may not protect what it retires.
    pub fn protects(&self, branch: Branch) -> bool {
        let is_kept = |state| matches!(state, State::UntilDone | State::Active);
        self.workspaces.get(branch).is_some_and(|it| it.protect && is_kept(it.state))
    }

    pub fn duties(&self) -> impl Iterator<Item = &'static str> {
        self.scheduler.iter().flat_map(|_| &self.unattended).copied().filter(|duty| match *duty {
            "check" => self.check.is_some(),
            "land" => self.land.is_some(),
            "retention" => self.retention == Some(true),
            "agents" => self.is_headless,
            _ => true,
        })
    }

    /// Tasks, a check that can fail, the queue, and a timer that may do everything.
    pub fn prepare_a_night(&mut self, random: &mut Rng) {
        BRANCHES.into_iter().take(3).for_each(|branch| _ = self.workspace(branch));
        (self.check, self.land) = (Some("judge"), Some(pick(random, &BUILT_IN)));
        (self.scheduler, self.unattended) = (Some("cron"), DUTIES.into());
    }

    pub fn edit(&mut self, random: &mut Rng) {
        use State::*;
        let branch = pick(random, &BRANCHES);
        match random.u8(..22) {
            0..8 => {
                self.workspace(branch).state =
                    pick(random, &[UntilDone, UntilDone, Active, Active, Archived, Absent, Absent])
            }
            8 => _ = self.workspaces.remove(branch),
            9 => self.workspace(branch).protect ^= true,
            10 => self.workspace(branch).title = Some(random.u8(..)),
            11 => self.workspace(branch).after_api ^= branch != API,
            12 => self.finishes_unmanaged ^= true,
            13 | 14 => self.setup ^= true,
            15 => {
                let checks = [None, Some("judge"), Some("judge"), Some("false"), Some("commit")];
                self.check = pick(random, &checks);
            }
            16 => {
                let built_in = Some(pick(random, &BUILT_IN));
                let command = Some(BY_COMMAND);
                self.land =
                    pick(random, &[None, command, command, built_in, built_in, Some(IN_VAIN)]);
            }
            17 => self.retention = pick(random, &[None, Some(true), Some(true), Some(false)]),
            18 | 19 => {
                self.scheduler = pick(random, &[None, Some("launchd"), Some("cron")]);
                self.unattended = DUTIES.into_iter().filter(|_| random.u8(..4) > 0).collect();
            }
            20 => self.hooks ^= true,
            _ => self.manages_anti_hall ^= true,
        }
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let unmanaged = if self.finishes_unmanaged { "until_done" } else { "report" };
        writeln!(f, "project = {{ unmanaged = '{unmanaged}', disposable = ['build/cache'] }}")?;
        writeln!(f, "archive = {{ idle = '0s', unfocused = '0s' }}")?;
        if self.setup {
            writeln!(
                f,
                "setup.include = ['.env']\nsetup.ports = ['WEB']\nsetup.run = 'prepare'\nsetup.teardown = 'true'"
            )?;
        }
        if self.is_headless {
            // The first restart comes at once, so no outcome turns on a pause.
            writeln!(
                f,
                "setup.launch = 'headless'\ndefaults.agent = 'worker'\nliveness.restarts = 1"
            )?;
        } else if self.setup {
            writeln!(f, "setup.launch = ['hiveform', 'start', '{{branch}}']")?;
        }
        match self.check {
            Some(check) => writeln!(
                f,
                "gates.required = ['done', 'tested']\ngates.checks.tested = ['{check}']"
            )?,
            None => writeln!(f, "gates.required = ['done']")?,
        }
        if let Some(land) = self.land {
            writeln!(f, "gates.land = {land}")?;
        }
        if let Some(archive) = self.retention {
            let limits = "keep_per_partition = 0, archive_max_mb = 1, trash_days = 1";
            writeln!(f, "retention = {{ archive = {archive}, {limits} }}")?;
        }
        if let Some(scheduler) = self.scheduler {
            writeln!(f, "units.scheduler = '{scheduler}'")?;
            writeln!(f, "units.supervisor.unattended = {}", json!(Vec::from_iter(self.duties())))?;
        }
        if self.hooks {
            writeln!(f, "hooks.agents = ['claude']")?;
        }
        if self.manages_anti_hall {
            writeln!(f, "anti_hall.settings = 'manage'")?;
        }
        for (branch, Workspace { state, title, after_api, .. }) in &self.workspaces {
            let name = ["until_done", "active", "archived", "absent"][*state as usize];
            writeln!(f, "[workspaces.{}]\nstate = '{name}'", json!(branch))?;
            writeln!(f, "protect = {}\nprompt = {}", self.protects(branch), json!(prompt(branch)))?;
            if let Some(title) = title {
                writeln!(f, "title = {}", json!(format!("No. {title} {AWKWARD}")))?;
            }
            if *after_api && self.workspaces.contains_key(API) {
                writeln!(f, "after = ['{API}']")?;
            }
        }
        Ok(())
    }
}
