//! One project on this machine, with every place that hiveform reads or writes for it.

use std::env;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use reconcilers::facts::ConfigFile;
use reconcilers::manifest::Interval;
use reconcilers::manifest::policy::Policy;
use reconcilers::names::CommitId;

use super::anti_hall::{Store, Writer, writer};
use super::env_file;
use super::git::merge::KnownVerdicts;
use super::git::objects::Objects;
use super::project::Project;
use super::state::State;
use crate::sys::error::refuse;
use crate::sys::files::{read_text, real_path};
use crate::sys::redact;

/// One project's repository, mesh store and state.
pub struct Site {
    pub home: PathBuf,
    pub project: Project,
    pub store: Store,
    pub state: State,
    /// When this run's last fetch began. It is locked during a fetch.
    pub last_fetch: Mutex<Option<Timestamp>>,
    verdicts: OnceLock<KnownVerdicts>,
    may_download: AtomicBool,
}

impl Site {
    /// The project of the working directory.
    pub fn here() -> Result<Self> {
        Self::containing(&env::current_dir().context("the working directory is gone")?)
    }

    /// The project that `folder` belongs to.
    pub fn containing(folder: &Path) -> Result<Self> {
        let mut project = Project::containing(folder)?;
        let home = home()?;
        if project.has_moved() && has_other_owner(&home, &project) {
            project.forget_identity();
        }
        while !project.is_noted() && has_other_owner(&home, &project) {
            project.give_way();
        }
        let site = Self {
            store: Store::new(&home, &project),
            state: State::new(&home, &project.key),
            home,
            project,
            last_fetch: Mutex::default(),
            verdicts: OnceLock::new(),
            may_download: AtomicBool::new(false),
        };
        site.learn_secrets();
        Ok(site)
    }

    /// Any command may be handed a credential of the remote or of the `env_file`, so each learns
    /// them. What cannot be read is reported by the commands that need it.
    fn learn_secrets(&self) {
        if let Ok(Some(settings)) = read_text(&self.project.common_dir.join("config")) {
            redact::learn("config", &settings);
        }
        let policy = self.state.policy().ok().flatten();
        let file = policy.and_then(|policy| policy.setup.env_file);
        let primary = self.project.noted_primary().unwrap_or(&self.project.top);
        let _ = env_file::read(&self.home, primary, file.as_deref());
    }

    /// Whether the working directory is in a reviewer's checkout, which is no workspace.
    pub fn is_review_checkout(&self) -> bool {
        let top = &self.project.top;
        self.project.linked && top.starts_with(real_path(&self.state.reviews_folder()))
    }

    /// From now on, a partial clone may fetch the files that a change touches. A command that only
    /// looks leaves such a change unknown.
    pub fn allow_downloads(&self) {
        self.may_download.store(true, Ordering::Relaxed);
    }

    /// The repository's objects. `any_commit` of it tells their hash function.
    pub fn objects(&self, any_commit: &CommitId) -> Result<Objects> {
        let mut objects = Objects::open(&self.project.common_dir, any_commit)?;
        objects.may_download = self.may_download.load(Ordering::Relaxed);
        Ok(objects)
    }

    /// The merge verdicts that need not be found again.
    pub fn known_verdicts(&self) -> &KnownVerdicts {
        self.verdicts.get_or_init(|| KnownVerdicts::new(self.state.verdicts()))
    }

    /// Keeps this run's verdicts for later plans. A failure only costs them time.
    pub fn record_verdicts(&self) {
        if let Some(verdicts) = self.verdicts.get().and_then(KnownVerdicts::changed) {
            let _ = self.state.record_verdicts(&verdicts);
        }
    }

    /// What hooks, mesh verbs and the timer obey.
    pub fn policy(&self) -> Result<Policy> {
        Ok(self.state.policy()?.unwrap_or_else(|| self.fallback_policy()))
    }

    /// anti-hall's settings, else the defaults.
    pub fn fallback_policy(&self) -> Policy {
        let settings = self.store.settings();
        let mut policy = Policy::default();
        policy.hooks.disable = settings.disabled_rules.clone();
        policy.held = settings.held.clone();
        if let Some(required) = &settings.required_gates {
            policy.gates.required = required.clone();
        }
        if let Some(idle) = settings.idle.and_then(|idle| SignedDuration::try_from(idle).ok()) {
            policy.archive.idle = Interval(idle);
        }
        if let Some(most) = settings.max_per_sweep.and_then(|most| NonZeroUsize::new(most as usize))
        {
            policy.archive.max_per_sweep = most;
        }
        policy
    }

    pub fn config_file(&self, file: ConfigFile, primary: &Path) -> PathBuf {
        match file {
            ConfigFile::DevSwarm => primary.join(".devswarm/config.json"),
            ConfigFile::AntiHall => self.store.settings_file(),
        }
    }

    /// Opens the mesh store for writing, under the policy in force.
    pub fn mesh_writer(&self) -> Result<Writer> {
        let policy = self.policy()?;
        if !self.project.is_noted() {
            // An agent's sandbox may forbid this. The next apply does it then.
            let _ = self.project.repository().and_then(|it| self.project.note(&it.primary));
        }
        writer::writer(&self.store.holding(&policy.held), policy)
    }
}

/// Whether a repository that was once at this project's path has taken its key along.
fn has_other_owner(home: &Path, project: &Project) -> bool {
    let place = State::new(home, &project.key).place().ok().flatten();
    let owner = place.and_then(|place| Project::containing(&place.primary).ok());
    owner.is_some_and(|it| it.key == project.key && it.common_dir != project.common_dir)
}

pub fn home() -> Result<PathBuf> {
    let home = env::home_dir().filter(|home| home.is_absolute());
    home.ok_or_else(|| refuse("there is no home folder", "set HOME to an absolute path"))
}
