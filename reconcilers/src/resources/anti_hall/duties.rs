//! What anti-hall's units do by themselves, which hiveform then leaves to them.

use crate::facts::{Answer, AntiHallDuty, AntiHallUnit, Fact, Facts, Health, Scheduler};
use crate::manifest::anti_hall::{Setting, Stated};
use crate::plan::code::Code;
use crate::plan::world::World;

/// Whether a healthy anti-hall unit does this duty for the project. Every scheduler is asked.
pub fn is_live(facts: &Facts, duty: AntiHallDuty) -> Fact<bool> {
    let answers = Scheduler::ALL.map(|scheduler| facts.costly.schedulers.ask(scheduler));
    let does_it = |unit: &AntiHallUnit| {
        unit.duty == duty
            && unit.is_for_project
            && !matches!(unit.seen.health, Health::Stopped | Health::Disabled)
            && flaw(unit).is_none_or(|(code, _)| code == Code::NoFile)
    };
    let holds_it = |answer: &&Answer| match answer {
        Answer::Present(held) => !held.is_down && held.anti_hall.iter().any(does_it),
        Answer::Absent(_) => false,
    };
    if answers.iter().flatten().any(holds_it) {
        return Ok(true);
    }
    answers.into_iter().find_map(Result::err).map_or(Ok(false), Err)
}

/// Whether one of anti-hall's units archives the app's finished workspaces.
pub(crate) fn is_archiving(world: &World) -> Fact<bool> {
    archives_if(world, |_| is_live(world.facts, AntiHallDuty::Engine))
}

/// Like [`is_archiving`], but an engine counts as soon as it is installed.
pub(crate) fn may_archive(world: &World) -> Fact<bool> {
    archives_if(world, |stated| may_run_engine(world.facts, stated))
}

fn archives_if(world: &World, runs_engine: impl Fn(&Stated) -> Fact<bool>) -> Fact<bool> {
    let stated = world.facts.anti_hall.clone().unwrap_or_default();
    Ok(world.has_app()
        && stated.in_force(Setting::Mode) == "on"
        && (!stated.is_engine_held_back && runs_engine(&stated)?
            || is_live(world.facts, AntiHallDuty::Supervisor)?))
}

/// Whether its engine runs, or will with the next hook.
pub(super) fn may_run_engine(facts: &Facts, stated: &Stated) -> Fact<bool> {
    Ok(stated.has_engine || is_live(facts, AntiHallDuty::Engine)?)
}

/// Whether anti-hall's timer prunes the store. If that is unknown, hiveform can safely prune too,
/// since both take the same lock.
pub(crate) fn is_pruning(world: &World) -> bool {
    let stated = world.facts.anti_hall.clone().unwrap_or_default();
    world.policy.retention.is_some()
        && stated.in_force_for_node(Setting::Days) != 0
        && is_live(world.facts, AntiHallDuty::Supervisor) == Ok(true)
}

/// The code and the wording of what is wrong with it.
pub(crate) fn flaw(unit: &AntiHallUnit) -> Option<(Code, String)> {
    Some(match (&unit.gone_folder, &unit.gone_program, &unit.seen.health) {
        _ if unit.seen.texts.is_empty() => (Code::NoFile, "is loaded with no file".into()),
        (Some(folder), ..) => (Code::Orphaned, format!("works in {folder}, which is gone")),
        (_, Some(program), _) => (Code::NoProgram, format!("runs {program}, which is gone")),
        (.., Health::Rejected) => (Code::Rejected, "has a setting that systemd rejects".into()),
        (.., Health::NoNextRun) => (Code::NoNextRun, "is active, with no next run".into()),
        (.., Health::Failed(how)) => (Code::Failed, format!("failed: {how}")),
        _ => return None,
    })
}
