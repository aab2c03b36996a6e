//! `hiveform recover`: the restart that a person asks for, however the agent was started.

use std::path::Path;

use super::start;
use super::view::AgentView;
use crate::facts::Strangers;
use crate::facts::agent_state::Runner;
use crate::manifest::Way;
use crate::plan::Decision;
use crate::plan::change::StartAgent;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::text::{list, quoted};

/// How often an agent that hiveform does not run is recovered with no progress.
const MOST_WITHOUT_PROGRESS: u8 = 3;
const END_IT: &str = "end that yourself, and try again";

/// Every refusal that can be foreseen comes before the first signal.
pub(super) fn decide(agent: &AgentView, path: &Path) -> Decision {
    let workspace = agent.workspace;
    let is_in_app = workspace.builder.is_some();
    let is_managed = workspace.has_managed_agent() && !is_in_app;
    let has_owner = matches!(agent.state.runner, Runner::Owner | Runner::Orphans);
    let mut turn = agent.situation().restart(agent)?;
    if is_managed && agent.state.runner != Runner::Stranger {
        let start = start::managed(agent, &turn, path)?;
        return Ok(Some(start::action(agent, &turn, start)));
    }
    let question = (agent.commands[turn.candidate].clone(), path.to_owned(), workspace.ids());
    let strangers = workspace.world.costly.strangers.ask(question);
    let strangers = workspace.known("what runs in its worktree", strangers)?;
    let mut start = if is_managed {
        start::managed(agent, &turn, path)?
    } else {
        let earlier = &agent.session.tries;
        let count = if earlier.tree == turn.tries.tree { earlier.without_progress } else { 0 };
        if count >= MOST_WITHOUT_PROGRESS {
            let message = format!("it was recovered {count} times with no commit since");
            return Err(left_to_a_person(agent, message, "find out why it stops"));
        }
        turn.tries.without_progress = count + 1;
        let launch = agent.session.launch.clone().filter(|_| !is_in_app).map(Way::Command);
        StartAgent { launch, ..start::plain(agent, &turn, path) }
    };
    // The newest conversation in a folder may be a visitor's, so only an owner's word outranks the
    // one that was registered.
    start.resume = start.resume.filter(|_| agent.state.command.is_some());
    start.resume = start.resume.or(strangers.conversation.clone());
    if start.resume.is_none() && (is_in_app || agent.session.command.is_none() && !is_managed) {
        let message = "it has no conversation to resume".into();
        return Err(left_to_a_person(agent, message, "end its agent if that runs"));
    }
    require_program(agent, &start)?;
    if !has_owner {
        start.stranger = identify(agent, strangers)?;
    }
    Ok(Some(start::action(agent, &turn, start)))
}

fn require_program(agent: &AgentView, start: &StartAgent) -> Result<(), Finding> {
    let launcher = start.launch.as_ref().and_then(Way::command);
    let program = launcher.unwrap_or(&start.agent).program();
    let in_worktree = start.path.join(program).display().to_string();
    let wanted = if program.contains('/') { in_worktree } else { program.into() };
    let found = agent.workspace.world.costly.programs.ask((wanted, None));
    if program == "hiveform" || agent.workspace.known("where its agent is", found)?.is_some() {
        return Ok(());
    }
    let message = format!("cannot find `{program}`");
    Err(agent.finding(Kind::Blocked, Code::NoProgram, message, "install it, or mend PATH"))
}

/// The one process that is the agent, or None if it is known to have ended. Any doubt is a refusal,
/// since a second agent might be started.
fn identify(agent: &AgentView, strangers: &Strangers) -> Result<Option<u32>, Finding> {
    let pids = |all: &[u32]| list(all.iter().map(|pid| format!("pid {pid}")));
    let unknown = "no process is known to be its agent";
    let (message, hint) = match (&strangers.named[..], &strangers.alike[..]) {
        ([only], _) => return Ok(Some(*only)),
        ([], _) if agent.workspace.builder.is_some() => {
            return Err(left_to_a_person(agent, unknown.into(), "end it if it runs"));
        }
        ([], []) => return Ok(None),
        ([], alike) => {
            let program = agent.commands[0].argv.name();
            (format!("{unknown}, but `{program}` runs in its worktree: {}", pids(alike)), END_IT)
        }
        (named, _) => (
            format!("several processes fit its agent: {}", pids(named)),
            "end all but one yourself, and try again",
        ),
    };
    Err(agent.finding(Kind::Blocked, Code::Agent, message, hint))
}

fn left_to_a_person(agent: &AgentView, message: String, first: &str) -> Finding {
    let by_hand = match agent.workspace.builder {
        Some(_) => "start it in DevSwarm".into(),
        None => format!("run `hiveform start {}`", quoted(agent.workspace.branch)),
    };
    agent.finding(Kind::Blocked, Code::Agent, message, format!("{first}, then {by_hand}"))
}
