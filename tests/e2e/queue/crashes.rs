//! A kill at each step of a landing.

use super::{APPLY, Swarm};

#[test]
fn after_a_kill_at_any_step_everything_lands_once() {
    let points = [
        "apply:begun",
        "apply:journalled",
        "queue:checked",
        "queue:recorded",
        "queue:pushed",
        "queue:mailed",
        "apply:performed",
        "apply:ended",
    ];
    for (point, method) in
        points.into_iter().zip(["'squash'", "'merge'", "'rebase'"].into_iter().cycle())
    {
        let swarm = Swarm::new(method, "", &["a", "b", "c"]);
        for (branch, file) in [("a", "a"), ("b", "red"), ("c", "c")] {
            swarm.finish(branch, file);
        }

        swarm.crash_at(point, APPLY);
        swarm.confirm();

        assert_eq!(
            swarm.log("%(trailers:key=Hiveform-Workspace,valueonly,separator=)"),
            ["a", "c"],
            "{point}"
        );
        assert_eq!(swarm.trouble(), ["workspace.b blocked check_failed"], "{point}");
        assert_eq!(swarm.mail("b").len(), 1, "{point}");
        swarm.assert_base_was_green();
    }
}

#[test]
fn a_push_whose_answer_is_lost_is_not_repeated() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.finish("a", "a");
    let lose = r#"case " $* " in *" push "*) "$GIT" "$@"; "$GIT" update-ref refs/remotes/origin/main origin/main~; echo 'the line broke' >&2; exit 1; esac"#;
    swarm.intercept_git(lose);
    swarm.confirm().exits(0);
    assert_eq!(swarm.log("%s"), ["Write a"]);
}
