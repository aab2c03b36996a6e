//! Applying a plan to a model world leaves an empty plan.

use Found::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use reconcilers::facts::*;
use reconcilers::names::Branch;
use reconcilers::plan::action::ActionId;
use reconcilers::plan::op::Op;
use reconcilers::plan::{Existence, Plan};

use crate::model::{Model, commit, desire, path_of};

#[derive(Debug, Clone, Copy)]
enum Found {
    Nothing,
    OnlyBranch,
    FolderTaken,
    Vanished,
    HalfCreated,
    Open,
    Done,
    Finished,
    Dirty,
    Archived,
}

#[derive(Debug, Clone)]
struct Workspace {
    found: Found,
    /// None if it is not declared.
    state: Option<&'static str>,
    keys: &'static str,
    after_previous: bool,
    was_protected: bool,
}

prop_compose! {
    fn workspace()(
        found in select(vec![Nothing, Nothing, OnlyBranch, FolderTaken, Vanished, HalfCreated, Open, Done, Finished, Dirty, Archived]),
        state in proptest::option::weighted(0.8, select(vec!["until_done", "active", "archived", "absent"])),
        keys in select(vec!["", "title = 'T'", "agent = 'codex'", "protect = true", "gates = ['merged']"]),
        after_previous in proptest::bool::weighted(0.3),
        was_protected in proptest::bool::weighted(0.05),
    ) -> Workspace {
        Workspace { found, state, keys, after_previous, was_protected }
    }
}

fn place(model: &mut Model, branch: &Branch, found: Found) {
    let path = path_of(branch);
    let record = Record { path: path.clone(), ..Record::default() };
    if matches!(found, HalfCreated | Open | Finished | Dirty | Archived) {
        model.open(branch);
    }
    model.lacking.entry(path.clone()).or_default().ignored.push(".env".into());
    match found {
        Nothing | Open => {}
        OnlyBranch => _ = model.repository.branches.insert(branch.clone(), commit('1')),
        FolderTaken => _ = model.occupied.insert(path),
        Vanished => _ = model.ledger.insert(branch.clone(), record),
        HalfCreated => {
            let life = Life { creating: Some(Creating::default()), ..Life::default() };
            model.ledger.insert(branch.clone(), Record { life, ..record });
        }
        Done => model.report_done(branch),
        Finished => model.finish(branch),
        Dirty => {
            model.finish(branch);
            let work = Obstacle { class: ObstacleClass::Modified, name: "a.txt".into() };
            model.uncommitted.insert(path, vec![work]);
        }
        Archived => model.archive(branch),
    }
}

fn apply(model: &mut Model, plan: &Plan) {
    for (index, action) in plan.actions.iter().enumerate() {
        let has_run =
            |id: &ActionId| plan.actions[..index].iter().any(|earlier| earlier.id() == *id);
        assert!(action.after.iter().all(has_run), "{} is out of order", action.id());
        model.obey(action);
    }
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn applying_a_plan_leaves_an_empty_plan(
        workspaces in vec(workspace(), 0..8),
        unmanaged in select(vec!["report", "ignore", "until_done"]),
        max_active in 1..9_usize,
        setup in select(vec!["", "setup = { include = ['.env'], ports = ['WEB'] }"]),
        gates in select(vec!["", "gates = { checks.tests_passed = ['make'], land = ['ship'] }"]),
    ) {
        let mut model = Model::default().with_primary();
        model.includes.insert(".env".parse()?, Include::Ignored { files: vec![".env".into()], tied: Vec::new() });
        let mut manifest = format!("version = 1\n{setup}\n{gates}\n[project]\nunmanaged = '{unmanaged}'\nmax_active = {max_active}\n");
        let mut recorded = desire("version = 1").unwrap().policy;
        let mut previous = None;
        for (index, workspace) in workspaces.iter().enumerate() {
            let branch: Branch = format!("w{index}").parse()?;
            place(&mut model, &branch, workspace.found);
            recorded.protected.extend(workspace.was_protected.then(|| branch.clone()));
            let Some(state) = workspace.state else { continue };
            manifest += &format!("[workspaces.{branch}]\nstate = '{state}'\n{}\n", workspace.keys);
            if let Some(previous) = previous.replace(branch).filter(|_| workspace.after_previous) {
                manifest += &format!("after = ['{previous}']\n");
            }
        }
        model.policy = Some(recorded.clone());
        let desired = desire(&manifest).unwrap();

        let plan = model.plan(&desired);
        for action in &plan.actions {
            let Some(branch) = action.address.branch() else { continue };
            let is_protected = recorded.protected.contains(branch) || desired.policy.protected.contains(branch);
            prop_assert!(!(is_protected && matches!(action.change.op(), Op::Archive | Op::Delete)));
            let is_left_to_finish = unmanaged == "until_done" && matches!(action.change.op(), Op::Check | Op::Land | Op::Archive);
            prop_assert!(desired.policy.workspaces.contains_key(branch) || is_left_to_finish);
        }
        apply(&mut model, &plan);
        let mut next = model.plan(&desired);

        let was_missing = |branch| plan.workspaces.iter().any(|w| w.branch == branch && w.status == Existence::Missing);
        let is_merged = |branch| matches!(model.merges.get(branch), Some(Verdict::Merged(_)));
        let open = next.workspaces.iter().filter(|w| w.status == Existence::Open && !is_merged(&w.branch));
        let counted = open.filter(|w| unmanaged != "ignore" || desired.policy.workspaces.contains_key(&w.branch));
        prop_assert!(counted.clone().count() <= max_active || !counted.clone().any(|w| was_missing(w.branch.clone())));

        // Lifting `protect` takes an apply of its own, and so do a check, a land and an archive.
        let is_lifted = !recorded.protected.is_subset(&model.policy.as_ref().unwrap().protected);
        for _ in 0..usize::from(is_lifted) + if gates.is_empty() { 0 } else { 2 } {
            apply(&mut model, &next);
            next = model.plan(&desired);
        }
        let left: Vec<_> = next.actions.iter().map(|action| action.id().to_string()).collect();
        prop_assert!(left.is_empty(), "{left:?} after\n{manifest}");
    }
}
