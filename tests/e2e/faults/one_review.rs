//! Kills in a review. Its reviewer outlives them, which in a world that is saved and put back it cannot.

use crate::agents::reviewer::{assert_no_checkout_is_left, crew};
use crate::rig::wait_until;

const APPLY: &[&str] = &["apply", "--confirm"];

#[test]
fn a_kill_at_every_step_of_a_review_costs_no_second_review_and_loses_no_verdict() {
    let own = hiveform::CRASH_POINTS.iter().filter(|it| it.starts_with("review:"));
    let shared = ["apply:journalled", "agent:ordered", "agent:launched", "apply:performed"];
    for point in own.chain(&shared).map(|it| format!("{it} in Review")) {
        let author = "printf %s \"$1\" > ~/told; echo $STARTS > a; git add -A; git commit -qm Work; hiveform done";
        let reviewer = "if grep -q 1 a; then hiveform verdict fail -m 'Not one'; else hiveform verdict pass; fi";
        let crew = crew(author, reviewer, "", "[workspaces.a]");
        let reach = |action: &str| {
            wait_until(action, || {
                crew.hiveform(&["apply", "--confirm", "--target", "agent.a"]);
                let outline = crew.outline();
                if outline.contains(&"workspace.a:check".into()) {
                    crew.confirm();
                }
                outline.contains(&action.into())
            })
        };
        crew.confirm();

        for round in 1..=2 {
            reach("workspace.a:review");
            crew.crash_at(&point, APPLY);
            if point == "agent:launched in Review" {
                wait_until("its owner has started it", || crew.noted("reviews").len() == round);
            }
            crew.confirm();
        }
        crew.hiveform(&["supervise", "--until-done"]).exits(0);

        let counts = [crew.noted("starts").len(), crew.noted("reviews").len(), crew.landed().len()];
        assert_eq!(counts, [2, 2, 1], "after a kill at {point}");
        assert_eq!(
            crew.noted("told").concat().matches("Its findings:Not one").count(),
            1,
            "{point}"
        );
        assert_no_checkout_is_left(&crew);
    }
}

#[test]
fn a_reviewer_whose_owner_is_killed_is_ended_and_started_again_but_not_for_ever() {
    let crew = crew(
        "echo ok > a; git add -A; git commit -qm Work; hiveform done",
        "exec 8> ~/lock; flock -n 8 || echo >> ~/two; echo $PPID > ~/owner-$ROUND; sleep 600",
        "",
        "[workspaces.a]",
    );
    crew.confirm();
    let night = crew.spawn(&mut crew.hiveform_command(&["supervise", "--until-done"]));
    for round in 1..=3 {
        let owner = || crew.noted(&format!("owner-{round}")).pop();
        wait_until("it is reviewed", || owner().is_some());
        crew.script(&crew.root, &format!("kill -9 {}", owner().unwrap()));
    }

    night.wait().exits(2).says("gave no verdict: it was killed");

    assert_eq!(crew.noted("two"), [""; 0]);
    crew.assert_nothing_runs();
}
