//! Starting the agent as it was approved. No flag is added but those that resume a session.

use std::time::Duration;
use std::{env, thread};

use anyhow::Result;
use reconcilers::facts::SessionState;
use reconcilers::manifest::{Argv, HookHost};
use reconcilers::resources::agent::session::Order;
use reconcilers::resources::workspace::Located;

use super::{CLAUDE, Known, Recovery};
use crate::adapters::commands::{Identity, LAUNCH_TIMEOUT, Ran, name_of};
use crate::adapters::env_file;
use crate::adapters::project::child_id;
use crate::sys::error::refuse;
use crate::sys::lineage::still_runs;
use crate::sys::occupants::Occupants;
use crate::sys::parallel::comes_true;
use crate::sys::programs::find;
use crate::sys::remove;

/// The time that a launcher gets to notice that its agent has ended, and to free the session's
/// name.
const SETTLE: Duration = Duration::from_millis(300);
const APPEAR: Duration = Duration::from_secs(15);
/// How long a new agent is watched. One that cannot resume or sign in ends within this time.
const WATCH: Duration = Duration::from_secs(4);

const NOTE: &str = "You were interrupted and have been started again. Your last step may or may \
                    not have taken effect, so look before you repeat it. Then read your mail \
                    with `hiveform inbox read-primary`, and carry on.";

pub(super) enum Way<'a> {
    /// Through `hiveform start`: under the recorded `launch`, or else in the background.
    Start { agent: &'a Argv, launch: Option<&'a Argv> },
    /// Claude with no terminal, for an agent that hiveform never ran.
    Resume { session: &'a str },
}

impl Recovery<'_> {
    pub(super) fn way_to_start<'k>(&self, Known { record, session }: &'k Known) -> Result<Way<'k>> {
        let branch = &self.workspace.branch;
        if record.life.creating.is_some() {
            let hint = "finish its create with `hiveform apply --confirm`";
            return Err(refuse(format!("`{branch}` is not set up yet"), hint));
        }
        let (way, program) =
            match (record.session.command.as_ref().filter(|_| self.app.is_none()), session) {
                (Some(agent), _) => {
                    let launch = record.session.launch.as_ref();
                    (Way::Start { agent, launch }, launch.unwrap_or(agent).program())
                }
                (None, Some(session)) => (Way::Resume { session }, CLAUDE),
                (None, None) => {
                    let cause = format!("`{branch}` has no Claude session to resume");
                    return Err(self.leave_to_a_person(cause, "end its agent if that runs"));
                }
            };
        let in_worktree = self.workspace.worktree.path.join(program).display().to_string();
        let wanted = if program.contains('/') { &in_worktree } else { program };
        if program != "hiveform" && find(wanted, None).is_none() {
            return Err(refuse(format!("cannot find `{program}`"), "install it, or mend PATH"));
        }
        Ok(way)
    }

    /// Says what it started, once that has stayed up.
    pub(super) fn start(&self, known: &Known, way: &Way) -> Result<String> {
        let Located { branch, worktree, source, ids, .. } = self.workspace;
        let (path, ports) = (&worktree.path, known.record.ports.clone());
        let id = &ids.first().cloned().unwrap_or_else(|| child_id(path));
        let identity = Identity {
            branch,
            path,
            source: source.as_ref(),
            variables: env_file::read(
                &self.site.home,
                self.primary,
                self.site.policy()?.setup.env_file.as_deref(),
            )?,
            primary: self.primary,
            id: Some(id),
            ports,
        };
        let log = self.site.state.log_file(branch, "recover");
        remove::file(&log)?;
        let outcome = |failure, what: &str, note: String| {
            let ran = Ran { failure, log: log.clone() };
            ran.or_refuse(what, "mend the cause, and try again").map(|()| note)
        };
        let process = match *way {
            Way::Start { agent, launch: Some(launch) } => {
                self.brief(known, agent, false)?;
                thread::sleep(SETTLE);
                let launcher = identity.launcher(launch)?.timeout(LAUNCH_TIMEOUT.to_std());
                let failure = match launcher.logged(&self.site.state.keepers(), &log)? {
                    status if status.success() => self.watch_launched(known, agent)?,
                    status => Some(status.to_string()),
                };
                return outcome(failure, "`launch`", format!("Launched the agent of {branch}."));
            }
            Way::Start { agent, launch: None } => {
                self.brief(known, agent, true)?;
                let own = env::current_exe()?.display().to_string();
                identity.process(&own).args(["start", branch.as_str()])
            }
            Way::Resume { session } => {
                let claude = identity.process(CLAUDE).env("DEVSWARM_AI_AGENT", CLAUDE);
                (self.app.iter())
                    .fold(claude, |claude, app| claude.env("DEVSWARM_REPO_ID", &app.repository))
                    .args(["-p", "--resume", session])
                    .args(self.arguments)
                    .input(NOTE)
            }
        };
        let mut child = process.detach(&log)?;
        comes_true(WATCH, || Ok(child.try_wait()?.is_some()))?;
        let failure = child.try_wait()?.filter(|it| !it.success()).map(|it| it.to_string());
        // Another process writes the log.
        comes_true(SETTLE, || Ok(failure.is_none() || log.metadata()?.len() > 0))?;
        let (pid, log) = (child.id(), log.display());
        outcome(failure, "it", format!("Started the agent of {branch} (pid {pid}); see {log}"))
    }

    /// Leaves the arguments and the prompt for the next `hiveform start`.
    fn brief(&self, known: &Known, agent: &Argv, is_headless: bool) -> Result<()> {
        let (state, Located { branch, worktree, .. }) = (&self.site.state, self.workspace);
        let session = known.session.clone().filter(|_| HookHost::running(agent).is_some());
        let order = Order {
            arguments: self.arguments.to_vec(),
            resume: session.clone(),
            is_headless,
            ..Order::default()
        };
        state.update(branch, &worktree.path, |record| {
            record.session.prepare(order);
            if matches!(record.session.state(), SessionState::Failed(_)) {
                record.session.fail(None);
            }
        })?;
        let prompt = match (state.take_prompt(branch)?, self.task) {
            (Some(undelivered), _) => undelivered,
            (None, Some(task)) if session.is_none() => format!("{NOTE} Your task:\n\n{task}"),
            (None, _) => NOTE.into(),
        };
        state.set_prompt(branch, Some(&prompt))
    }

    /// How it failed, if it did. A launcher's exit status says nothing of the agent.
    fn watch_launched(&self, known: &Known, agent: &Argv) -> Result<Option<String>> {
        let (state, Located { branch, worktree, .. }) = (&self.site.state, self.workspace);
        let record = || state.record(branch).map(Option::unwrap_or_default);
        let runs = || -> Result<bool> {
            let own = record()?
                .session
                .process()
                .cloned()
                .filter(|it| still_runs(it.pid, it.started.as_millisecond()));
            Ok(own.is_some() || Occupants::scan()?.include(&worktree.path, &name_of(agent)))
        };
        let has_begun = || {
            let now = record()?;
            let is_new =
                now.session.process().is_some_and(|it| Some(it) != known.record.session.process());
            Ok(is_new || matches!(now.session.state(), SessionState::Failed(_)) || runs()?)
        };
        if !comes_true(APPEAR, has_begun)? {
            return Ok(Some("no agent appeared".into()));
        }
        // One that has no terminal ends with its turn, which may be a short one.
        let ends_by_itself =
            agent.args().iter().any(|word| ["-p", "--print", "exec"].contains(&word.as_str()));
        let has_ended = comes_true(WATCH, || Ok(!runs()?))?
            && (!ends_by_itself || matches!(record()?.session.state(), SessionState::Failed(_)));
        let cause = match record()?.session.state() {
            SessionState::Failed(cause) => cause.clone(),
            _ => "the agent ended at once".into(),
        };
        Ok(has_ended.then_some(cause))
    }
}
