//! What happens next to the agent of an open workspace.

use jiff::{SignedDuration, Timestamp};

use super::session::Prompted;
use super::view::AgentView;
use crate::facts::SessionState;
use crate::manifest::LaunchMethod;
use crate::manifest::desired::Goal;
use crate::plan::Decision;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Call, Change, WakeAgent};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::resources::workspace;
use crate::text::{clipped, count, quoted, roughly};

/// A host that has not acted on a wake within this time is started again.
const WAKE_TIME: SignedDuration = SignedDuration::from_secs(30);
/// The time that a host gets to publish that its next turn has begun.
const SETTLE: SignedDuration = SignedDuration::from_secs(1);
/// How long a host may go on after its work has landed.
const WIND_UP: SignedDuration = SignedDuration::from_secs(60);

const RESTARTED: &str = "You were interrupted and have been started again. Your last step may or may not have taken effect, so look before you repeat it.";

/// Why an agent is needed.
struct Need {
    /// The reason that the plan shows.
    reason: String,
    /// The reason that the agent is told.
    why: Option<String>,
    /// Whether this is a first start, or one that somebody asked for. Those are not restarts, and
    /// reset the count.
    is_fresh: bool,
}

impl AgentView<'_> {
    pub fn decide(&self) -> Decision {
        let (workspace, world) = (self.workspace, self.workspace.world);
        if let Goal::OneOff(Op::Start, _) = world.desired.goal {
            if self.is_there() && self.own_process().is_none() {
                return Err(self.finding(
                    Kind::Blocked,
                    Code::Agent,
                    "somebody else has started its agent",
                    "end that yourself, and try again",
                ));
            }
            return self.start(
                Need { reason: "asked for".into(), why: Some(RESTARTED.into()), is_fresh: true },
                0,
            );
        }
        // hiveform does not start, wake or stop an agent that somebody else is running.
        if self.is_there() && self.own_process().is_none() && workspace.builder.is_none() {
            return self.is_not_asking().map(|()| None);
        }
        let need = self.need()?;
        if let Some(limit) =
            self.limit().filter(|_| need.is_some() || !self.is_done || self.is_busy())
        {
            return self.stop(&limit.message).map(Some).ok_or(limit);
        }
        let Some(need) = need else { return self.is_not_asking().map(|()| self.stop_if_landed()) };
        if !need.is_fresh {
            self.is_not_asking()?;
        }
        if self.is_busy() || self.dialog().is_some() {
            return self.restart_if_silent();
        }
        if self.host().is_none()
            && self.is_there()
            && !self.is_done
            && self.inbox.newest_personal.is_none()
        {
            return self.restart_if_silent();
        }
        let restarts = self.next_try(&need)?;
        let is_unheard = self.session.prompted.is_wake && !self.has_answered();
        match self.seen.conversation.clone().filter(|_| self.is_there() && !is_unheard) {
            Some(conversation) => {
                let (branch, path) = (workspace.branch.clone(), self.worktree.path.clone());
                let (reason, mut call) =
                    (format!("it is idle, and {}", need.reason), self.call(need, restarts));
                call.note.is_wake = true;
                Ok(Some(self.action(
                    Change::WakeAgent(Box::new(WakeAgent {
                        branch,
                        path,
                        agent: self.command.clone(),
                        conversation,
                        call,
                    })),
                    reason,
                )))
            }
            None if workspace.builder.is_some() => {
                let message = format!("{}, and hiveform cannot wake it", need.reason);
                if self.is_there() && !is_unheard {
                    Ok(None)
                } else {
                    Err(self.finding(
                        Kind::Blocked,
                        Code::NoAgent,
                        message,
                        "prompt or start its agent in DevSwarm",
                    ))
                }
            }
            None => self.start(need, restarts),
        }
    }

    fn need(&self) -> Result<Option<Need>, Finding> {
        let (workspace, prompted) = (self.workspace, &self.session.prompted);
        let need = |reason: &str, why: &str, is_fresh| {
            Ok(Some(Need { reason: reason.into(), why: Some(why.into()), is_fresh }))
        };
        let has_task = self.host().is_none()
            || self.session.has_task
            || workspace.declared.is_some_and(|it| it.prompt.is_some());
        let is_in_terminal = workspace.world.launch() == Some(LaunchMethod::Tmux);
        if prompted.at.is_none()
            && self.seen.conversation.is_none()
            && !self.is_done
            && (has_task || is_in_terminal)
        {
            return Ok(Some(Need {
                reason: "it has work to do".into(),
                why: None,
                is_fresh: true,
            }));
        }
        if self.inbox.newest_personal.is_some() {
            // Mail from another agent counts as a restart, or two could wake each other for ever.
            return need(
                "it has mail",
                "You have mail.",
                self.inbox.newest_from_primary > prompted.mail,
            );
        }
        if let Some(chore) = workspace::chore(workspace, self.worktree)?.filter(|_| self.is_done) {
            return need(
                &chore.message,
                &format!(
                    "Your work cannot land yet: {}. Mend that, commit, and run `hiveform done` again.",
                    chore.message
                ),
                false,
            );
        }
        if !self.is_done && has_task {
            let why = if self.is_there() { "You are not done." } else { RESTARTED };
            return need(
                "it is not done",
                &format!("{why} Finish your task, commit it and run `hiveform done`."),
                false,
            );
        }
        if self.inbox.newest > prompted.mail && workspace::has_landed(workspace) != Ok(true) {
            need("it has mail", "You have mail.", false)
        } else {
            Ok(None)
        }
    }

    pub fn is_not_asking(&self) -> Result<(), Finding> {
        let name = quoted(self.workspace.branch);
        if let Some(dialog) = self.dialog() {
            let message = format!("it waits at {dialog}{}", self.last_lines());
            return Err(self.finding(
                Kind::Blocked,
                Code::Dialog,
                message,
                format!("hiveform attach {name}"),
            ));
        }
        self.question().map_or(Ok(()), |question| {
            Err(self.finding(
                Kind::Blocked,
                Code::Question,
                clipped(question, 2000),
                format!("hiveform reply {name} -m TEXT"),
            ))
        })
    }

    fn limit(&self) -> Option<Finding> {
        let (rules, name) = (self.rules, quoted(self.workspace.branch));
        let over = |code, message: String, key: &str| {
            Some(self.finding(
                Kind::Blocked,
                code,
                message,
                format!(
                    "read `hiveform logs {name}`; to let it go on, raise `{key}` and apply that"
                ),
            ))
        };
        if let Some(limit) = rules.time_limit.filter(|limit| self.worked() >= limit.0) {
            return over(
                Code::TimeLimit,
                format!("it has worked for its `time_limit` of {limit}"),
                "time_limit",
            );
        }
        if let Some(limit) = rules.token_limit.filter(|limit| self.tokens() >= Some(*limit)) {
            return over(
                Code::TokenLimit,
                format!("it has used its `token_limit` of {limit}"),
                "token_limit",
            );
        }
        let has_new_word = self.inbox.newest_from_primary > self.session.prompted.mail;
        let setbacks = self.setbacks().saturating_sub(self.session.prompted.forgiven);
        let is_looping =
            !has_new_word && setbacks > self.workspace.world.policy.liveness.restarts.into();
        let is_turned_away = self.workspace.gates(self.worktree.head.as_ref()).setback().is_some();
        (is_looping && is_turned_away).then(|| {
            self.given_up(format!("its work was turned away {} in a row", count(setbacks, "time")))
        })
    }

    fn setbacks(&self) -> u32 {
        self.workspace
            .record
            .and_then(|record| record.results.setback.as_ref())
            .map_or(0, |setback| setback.count)
    }

    fn given_up(&self, message: String) -> Finding {
        let name = quoted(self.workspace.branch);
        let hint = format!(
            "read `hiveform logs {name}`, then `hiveform reply {name} -m TEXT` or `hiveform recover {name}`"
        );
        self.finding(Kind::Blocked, Code::Restarts, message, hint)
    }

    /// The count of restarts after the next try, or a finding if that try is not due now.
    fn next_try(&self, need: &Need) -> Result<u8, Finding> {
        let (world, before) =
            (self.workspace.world, self.session.restarts_at(self.worktree.head.as_ref()));
        let waits = |code, message: String, since: Timestamp, pause| {
            let finding = self
                .finding(Kind::Waiting, code, message, "hiveform goes on by itself then")
                .until(since, pause);
            if world.since(since) < pause { Err(finding) } else { Ok(()) }
        };
        if let Some(end) = self.limited_until() {
            waits(
                Code::Limited,
                format!("for the provider's limit to end, at {end:.0}"),
                end,
                SignedDuration::ZERO,
            )?;
            return Ok(before);
        }
        let Some(seen) = self.last_seen() else { return Ok(0) };
        if self.is_there() {
            let pause = if self.session.prompted.is_wake && !self.has_answered() {
                WAKE_TIME
            } else {
                SETTLE
            };
            waits(Code::Restarting, "for it to begin its next turn".into(), seen, pause)?;
        }
        if need.is_fresh {
            return Ok(0);
        }
        if before >= world.policy.liveness.restarts {
            let failure = if let SessionState::Failed(cause) = self.session.state() {
                format!("\n| {cause}")
            } else {
                self.last_lines()
            };
            return Err(self.given_up(format!(
                "{}, after {} with no new commit{failure}",
                need.reason,
                count(before, "restart")
            )));
        }
        let pause =
            SignedDuration::from_secs(if before == 0 { 0 } else { (5 << before.min(6)).min(300) });
        waits(
            Code::Restarting,
            format!("{} before restart {}, since {}", roughly(pause), before + 1, need.reason),
            seen,
            pause,
        )?;
        Ok(before + 1)
    }

    fn restart_if_silent(&self) -> Decision {
        let world = self.workspace.world;

        self.is_not_asking()?;
        if !self.is_silence(self.quiet_for())
            || !self.is_silence(world.since(workspace::committed(self.workspace, self.worktree)?))
        {
            return Ok(None);
        }
        let reason = format!("it has been silent for {}", roughly(self.quiet_for()));
        if self.own_process().is_none() {
            return Err(self.finding(
                Kind::Unhealthy,
                Code::AgentSilent,
                reason,
                "look at it in DevSwarm",
            ));
        }
        let need = Need { reason, why: Some(RESTARTED.into()), is_fresh: false };
        self.next_try(&need).and_then(|restarts| self.start(need, restarts))
    }

    fn is_silence(&self, quiet: SignedDuration) -> bool {
        let limit = self.workspace.world.policy.liveness.silent.0;
        !limit.is_zero() && quiet > limit
    }

    fn stop_if_landed(&self) -> Option<Action> {
        let stop = self
            .stop("its work has landed")
            .filter(|_| self.is_done && workspace::has_landed(self.workspace) == Ok(true))?;
        // The agent may still be writing its final message or a follow-up, so it gets some time.
        let is_winding_up = self.is_busy()
            && !self.is_silence(self.quiet_for())
            && (self.host().is_some() && self.quiet_for() < WIND_UP
                || !workspace::is_clean(self.workspace, self.worktree));
        (!is_winding_up).then_some(stop)
    }

    fn stop(&self, reason: &str) -> Option<Action> {
        Some(super::stop(self.workspace, self.own_process()?, reason))
    }

    fn start(&self, need: Need, restarts: u8) -> Decision {
        let mut start = super::start(self.workspace, &self.command, &self.worktree.path)?;
        let reason = match (self.is_there(), self.session.process()) {
            (false, Some(_)) if !self.is_done && !need.is_fresh => {
                format!("it has exited, and {}{}", need.reason, self.last_lines())
            }
            _ => need.reason.clone(),
        };
        start.is_wake = self.is_there()
            && self.host().is_none()
            && !self.is_busy()
            && self.inbox.newest.is_some();
        start.replaces = self.session.process().filter(|process| process.launch.is_some()).cloned();
        (start.resume, start.call) = (self.seen.conversation.clone(), self.call(need, restarts));
        Ok(Some(start.into_action(reason)))
    }

    fn call(&self, need: Need, restarts: u8) -> Call {
        let earlier = &self.session.prompted;
        let note = Prompted {
            mail: self.inbox.newest.max(earlier.mail),
            worked_seconds: self.worked().as_secs(),
            forgiven: if need.is_fresh {
                self.setbacks()
            } else {
                earlier.forgiven.min(self.setbacks())
            },
            ..Prompted::default()
        };
        Call {
            why: need.why,
            ids: self.workspace.ids(),
            note,
            restarts: (self.worktree.head.clone(), restarts),
        }
    }

    fn action(&self, change: Change, reason: String) -> Action {
        Action::new(Address::Agent(self.workspace.branch.clone()), change, reason, String::new())
    }
}
