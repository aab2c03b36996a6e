//! Seeded swarms with red work, clashes, conflicts, flakes, outside pushes and kills.

use super::{APPLY, Swarm};

const BRANCHES: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];

#[test]
fn all_that_can_land_does_once_and_nobody_is_blamed_wrongly() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let method = random.choice(["'squash'", "'merge'", "'rebase'"]).unwrap();
        let swarm = Swarm::new(method, &format!("gates.jobs = {}", random.u8(1..4)), &BRANCHES);
        let flake = format!("[ $(wc -l < ~/checked) != {} ] || ! mkdir ~/flaked", random.u8(1..8));
        swarm.program("check", &format!("{}{flake}", super::CHECK));
        let mut files = Vec::new();
        let mut lands = Vec::new();
        for branch in BRANCHES {
            let file = random.choice([branch, branch, branch, "red", "x", "y", "shared"]).unwrap();
            swarm.finish(branch, file);
            let clashes = |other| [file, other] == ["x", "y"] || [file, other] == ["y", "x"];
            if file != "red" && !files.iter().any(|it| *it == file || clashes(*it)) {
                files.push(file);
                lands.push(branch);
            }
        }
        swarm.meanwhile(&swarm.outside_push("touch zz"));

        let point = random
            .choice(["queue:checked", "queue:recorded", "queue:pushed", "queue:mailed"])
            .unwrap();
        swarm.run(swarm.hiveform_command(APPLY).env("HIVEFORM_CRASH_AT", point));
        swarm.confirm();

        let mut landed = swarm.log("%(trailers:key=Hiveform-Workspace,valueonly,separator=)");
        landed.retain(|it| !it.is_empty());
        assert_eq!(landed, lands, "seed {seed}");
        assert!(swarm.landed().contains(&"zz".into()), "seed {seed}");
        swarm.assert_base_was_green();
        for branch in BRANCHES {
            assert_eq!(
                swarm.mail(branch).len(),
                usize::from(!lands.contains(&branch)),
                "seed {seed}: {branch}"
            );
        }
    }
}
