//! A decision in words: for the plan, for a person, and for the agent.

use jiff::SignedDuration;

use super::next::{Bound, Hold, Need, Stop, Turn};
use super::view::{AgentView, tokens_of_the_day};
use crate::facts::HostAbilities;
use crate::facts::agent_state::{Ending, Phase, Refusal, count_of_refusals};
use crate::manifest::AgentCommand;
use crate::names::GateName;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::grant::Role;
use crate::plan::world::World;
use crate::status::gates::Gates;
use crate::text::{clipped, count, list, quote_last_lines, quoted, roughly};

const LOOK_FIRST: &str =
    "Your last step may or may not have taken effect, so look before you repeat it.";
const FINISH: &str = "Finish your task, commit it and run `hiveform done`.";
const BY_ITSELF: &str = "hiveform goes on by itself then";

/// The reason that the plan gives for a turn.
pub(super) fn reason(agent: &AgentView, turn: &Turn) -> String {
    let need = describe(&turn.need);
    if let Some((earlier, hold)) = &turn.takes_over {
        let earlier = &agent.commands[*earlier].argv;
        return format!("{need}, and `{earlier}` {}", cannot_go_on(hold));
    }
    match (&turn.need, &agent.state.phase) {
        (Need::Unfinished, Phase::Exited) => format!("it has exited, and {need}{}", story(agent)),
        (Need::First | Need::Asked, _) => need,
        (_, Phase::Idle) => format!("it is idle, and {need}"),
        _ => need,
    }
}

/// The reason that the plan gives for a stop.
pub(super) fn stop_reason(agent: &AgentView, stop: &Stop) -> String {
    match stop {
        Stop::Landed => "its work has landed".into(),
        Stop::Orphaned => "the process that owned it was killed".into(),
        Stop::Silent(quiet) => describe(&Need::Silent(*quiet)),
        Stop::Limit(hold) => {
            let finding = shared_finding(agent.workspace.world, &agent.commands, hold);
            let finding = finding.unwrap_or_else(|| self::finding(agent, hold));
            finding.message.lines().next().unwrap_or_default().into()
        }
    }
}

fn describe(need: &Need) -> String {
    match need {
        Need::First => "it has work to do".into(),
        Need::Asked => "asked for".into(),
        Need::Reply | Need::MailFromPrimary | Need::Mail => "it has mail".into(),
        Need::Chore(chore) => chore.clone(),
        Need::Unfinished => "it is not done".into(),
        Need::Silent(quiet) => format!("it has been silent for {}", roughly(*quiet)),
    }
}

fn cannot_go_on(hold: &Hold) -> &'static str {
    match hold {
        Hold::Limited(..) => "is at its provider's limit",
        Hold::Login(..) => "cannot log in",
        _ => "has used up its restarts",
    }
}

/// The reason that the agent is given for a turn. None at its first.
pub(super) fn why(agent: &AgentView, turn: &Turn) -> Option<String> {
    let state = &agent.state;
    let interruption = match (&turn.need, &turn.takes_over, &state.ending) {
        (Need::First, ..) => return None,
        (_, Some((_, hold)), _) => Some(format!(
            "You take over from another agent, which {}. Its work so far is in this worktree: look \
             at `git status` and `git log` first.",
            cannot_go_on(hold)
        )),
        (_, _, Ending::ContextFull) => Some(
            "You were interrupted because your conversation grew too long, and this is a new one. \
             Your work so far is in this worktree: look at `git status` and `git log` first."
                .into(),
        ),
        (_, _, Ending::OutOfMemory(limit)) => Some(format!(
            "You were interrupted because you and your commands took more than {limit} of memory, \
             which is your limit. Do not repeat what took it."
        )),
        (Need::Asked | Need::Silent(_), ..) | (_, _, Ending::Killed | Ending::Stopped) => {
            Some(format!("You were interrupted and have been started again. {LOOK_FIRST}"))
        }
        (_, _, Ending::Failed(cause)) => Some(format!(
            "You were interrupted by an error ({}). {LOOK_FIRST}",
            clipped(cause.lines().next().unwrap_or_default(), 200)
        )),
        (_, _, Ending::Limited(_) | Ending::LoginRefused(_)) => {
            Some("You were interrupted because your provider refused a request.".into())
        }
        (_, _, Ending::Finished | Ending::NotStarted(_)) => None,
    };
    let is_unfinished = agent.situation().has_task && !agent.is_done;
    let need = match &turn.need {
        Need::Reply | Need::MailFromPrimary | Need::Mail => Some("You have mail.".into()),
        Need::Chore(chore) => Some(format!(
            "Your work cannot land yet: {chore}. Mend that, commit, and run `hiveform done` again."
        )),
        Need::Unfinished if interruption.is_none() && state.phase != Phase::Unknown => {
            Some(format!(
                "You are not done: your last turn ended without `hiveform done`. {FINISH} Nobody reads \
             what you say here, so if you need an answer, ask with `hiveform send --to-primary \
             --question --message TEXT`."
            ))
        }
        Need::Unfinished if interruption.is_none() => Some(format!("You are not done. {FINISH}")),
        _ => is_unfinished.then(|| FINISH.into()),
    };
    // Not every host can tell its model why a command was refused.
    let refusals = state.refusals.iter().rev().take(state.refused_in_turn.min(3) as usize);
    let refusals =
        refusals.filter(|_| turn.need == Need::Unfinished).map(|it| it.advice(Role::Author));
    Some(Vec::from_iter(interruption.into_iter().chain(need).chain(refusals)).join(" "))
}

/// The finding of an agent that is held.
pub(super) fn finding(agent: &AgentView, hold: &Hold) -> Finding {
    let name = quoted(agent.workspace.branch);
    let address = Address::Agent(agent.workspace.branch.clone());
    let blocked =
        |code, message: String, hint: String| agent.finding(Kind::Blocked, code, message, hint);
    let waiting =
        |code, message: String, hint: &str| agent.finding(Kind::Waiting, code, message, hint);
    let over = |code, message: String, key: &str| {
        let hint =
            format!("read `hiveform logs {name}`; to let it go on, raise `{key}` and apply that");
        blocked(code, message + &last_words(agent), hint)
    };
    match hold {
        Hold::Dialog(dialog) => blocked(
            Code::Dialog,
            format!("it waits at {dialog}"),
            format!("hiveform attach {name}"),
        ),
        Hold::Question(question) => blocked(
            Code::Question,
            clipped(question, 2000),
            format!("hiveform reply {name} -m TEXT"),
        ),
        Hold::TimeLimit(limit) => over(
            Code::TimeLimit,
            format!("it has worked for its `time_limit` of {limit}"),
            "time_limit",
        ),
        Hold::TokenLimit(limit) => over(
            Code::TokenLimit,
            format!("it has used its `token_limit` of {limit}"),
            "token_limit",
        ),
        Hold::MemoryLimit(limit) => {
            let message = format!("it went over its `memory_limit` of {limit} twice in a row");
            over(Code::MemoryLimit, message, "memory_limit")
        }
        Hold::GivenUp(need, bound) => {
            let need = describe(need);
            let message = match *bound {
                Bound::WithoutProgress(restarts) => {
                    format!("{need}, after {} with no change committed", count(restarts, "restart"))
                }
                Bound::InAll(restarts) => {
                    format!("{need}, after {} in all", count(restarts, "restart"))
                }
                Bound::SentBack(times) => {
                    format!("its work was turned away {} in a row", count(times, "time"))
                }
                Bound::Excused(times) => {
                    format!("{need}, after being refused or stopped {}", count(times, "time"))
                }
            };
            let hint = format!(
                "read `hiveform logs {name}`, then `hiveform reply {name} -m TEXT` or `hiveform recover {name}`"
            );
            blocked(Code::Restarts, message + &story(agent), hint)
        }
        Hold::DailyTokens => waiting_for_provider(address, agent.host(0), hold),
        Hold::Login(candidate, _) | Hold::Limited(candidate, _) => {
            waiting_for_provider(address, agent.host(*candidate), hold)
        }
        Hold::Pause(need, number, since, pause) => {
            let need = describe(need);
            let message = format!("{} before restart {number}, since {need}", roughly(*pause));
            waiting(Code::Restarting, message + &story(agent), BY_ITSELF).until(*since, *pause)
        }
        Hold::Waking(due) => {
            waiting(Code::Restarting, "for it to begin its next turn".into(), BY_ITSELF)
                .until(*due, SignedDuration::ZERO)
        }
        Hold::CannotWake(need) => {
            let message = format!("{}, and hiveform cannot wake it", describe(need));
            blocked(Code::NoAgent, message, "prompt or start its agent in DevSwarm".into())
        }
        Hold::Silent(quiet) => {
            let message = describe(&Need::Silent(*quiet));
            agent.finding(Kind::Unhealthy, Code::AgentSilent, message, "look at it in DevSwarm")
        }
    }
}

/// The wait for a provider's limit, a login or the day's tokens.
pub(crate) fn waiting_for_provider(address: Address, host: &HostAbilities, hold: &Hold) -> Finding {
    let waiting = |code, message: &str, hint: &str| {
        Finding::new(address.clone(), Kind::Waiting, code, message, hint)
    };
    match hold {
        Hold::Login(..) => {
            let host = Address::Host(host.name.into());
            waiting(Code::Login, &format!("for `{host}` to be usable"), &format!("see `{host}`"))
        }
        Hold::Limited(_, end) => {
            let message =
                format!("for the provider's limit on `{}` to end, at {end:.0}", host.name);
            waiting(Code::Limited, &message, BY_ITSELF).until(*end, SignedDuration::ZERO)
        }
        _ => waiting(Code::TokensPerDay, "for the day's tokens to allow more", "see `project`"),
    }
}

/// The one finding for a hold that agents share. The hold names one of `commands`.
pub(crate) fn shared_finding(
    world: &World,
    commands: &[AgentCommand],
    hold: &Hold,
) -> Option<Finding> {
    let (address, code, message, hint) = match hold {
        Hold::DailyTokens => {
            let limit = world.policy.project.tokens_per_day?;
            let used = tokens_of_the_day(world).ok()?;
            let message = format!(
                "the agents have used {used} tokens in 24 hours, and `tokens_per_day` is {limit}"
            );
            let hint =
                "they go on as that time passes; to let them go on now, raise it and apply that";
            (Address::Project, Code::TokensPerDay, message, hint.into())
        }
        Hold::Login(candidate, said) => {
            let host = (world.facts.hosts)(&commands[*candidate]);
            let program = commands[*candidate].argv.name();
            let message = format!("`{program}` cannot log in: {}", clipped(said, 300));
            let hint = format!(
                "{}, or mend its key in `setup.env_file`; then run `hiveform apply --retry --confirm`",
                host.login
            );
            (Address::Host(host.name.into()), Code::Login, message, hint)
        }
        _ => return None,
    };
    Some(Finding::new(address, Kind::Blocked, code, message, hint))
}

/// How its last turn ended, what was refused in it, and what it said, on lines of their own.
fn story(agent: &AgentView) -> String {
    let state = &agent.state;
    let ending = match &state.ending {
        Ending::Finished | Ending::Stopped => String::new(),
        ending => quote_last_lines(&ending.to_string()),
    };
    let refused = refusals(state.refused, &state.refusals).filter(|_| state.refused_in_turn > 0);
    refused.map(|it| format!("\n{it}")).unwrap_or_default() + &ending + &last_words(agent)
}

fn last_words(agent: &AgentView) -> String {
    agent.state.last_words.as_deref().map(quote_last_lines).unwrap_or_default()
}

/// How many commands were refused, and the `allow` line that would permit them.
pub fn refusals(refused: u32, latest: &[Refusal]) -> Option<String> {
    let told = count_of_refusals(refused, latest)?;
    let mut entries = Vec::new();
    for entry in latest.iter().filter_map(|it| it.allow.as_deref()).map(toml::Value::from) {
        if !entries.contains(&entry) {
            entries.push(entry);
        }
    }
    if entries.is_empty() {
        return Some(told);
    }
    Some(format!("{told}; to permit them: allow = [{}]", list(entries)))
}

impl AgentView<'_> {
    pub(super) fn finding(
        &self,
        kind: Kind,
        code: Code,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Finding {
        Finding::new(Address::Agent(self.workspace.branch.clone()), kind, code, message, hint)
    }
}

/// The short instructions that a workspace's agent gets. `read` is the command that reads its mail.
pub fn role(gates: &Gates, read: &str) -> String {
    let rules = &gates.policy.gates;
    let others =
        gates.required().filter(|gate| **gate != GateName::done() && !rules.manual.contains(gate));
    let claimed = Vec::from_iter(others.filter(|gate| gates.check(gate).is_none()));
    let checked = Vec::from_iter(gates.required().filter_map(|gate| gates.check(gate)));
    let mut finishing = "When finished, commit everything, run `hiveform done` and end your turn. Run it again after any later commit.".to_owned();
    if !claimed.is_empty() {
        finishing +=
            &format!(" Once it is true, run `hiveform gate --set NAME` for: {}.", list(claimed));
    }
    if !checked.is_empty() {
        let checks = list(checked.iter().map(|check| format!("`{check}`")));
        finishing += &format!(
            " hiveform runs {checks} on your work, and mails you a failure. Work that passes only by weakening a test or a check waits for a person."
        );
    }
    if rules.reviewer.is_some() {
        finishing += " Another agent then reviews your change, with what you say in `hiveform done --summary TEXT`.";
    }
    if let Some(scope) = gates.guards().and_then(|it| it.scope.as_ref()) {
        let scope = list(scope.iter().map(|pattern| format!("`{pattern}`")));
        finishing += &format!(
            "\n- Change only files that match {scope}, as in a .gitignore. Work that changes any other is sent back, so ask if you need one."
        );
    }
    format!(
        "- {finishing}\n\
         - Add `--summary TEXT` to say what you did and what a person should know, and `--no-change` if \
         nothing needs changing. Ask for a further task with `hiveform propose BRANCH -p TEXT`.\n\
         - Read mail with {read}.\n\
         - Nobody watches this terminal. Decide what you can yourself. If you cannot go on, ask with \
         `hiveform send --to-primary --question --message TEXT`, and end your turn."
    )
}
