//! `[units]`: first what holds for every scheduler, through the stand-in for launchd.

mod cron;
mod launchd;
mod systemd;

use std::fs;

use crate::rig::{Machine, Rig, STAND_IN_SCHEDULERS, outline, read, wait_until, write};

const BACKUP: &str = "[units.backup]\ncommand = ['true']\nevery = '1h'\n";

/// Each is syntax to a shell, to systemd, to cron or to XML.
const AWKWARD: [&str; 12] = [
    "two words",
    "100%",
    "%h",
    "$HOME",
    "${HOME}",
    "a&b <c>",
    "é 商",
    r#"it's "so""#,
    r"\\ \% \n\",
    ";",
    "",
    "# no",
];
const AWKWARD_FOLDER: &str = "a b%h$HOME&é";

/// A project and a program at awkward paths. The unit `echo` writes what it gets to `~/got`.
fn awkward_project(scheduler: &str) -> (Rig, String) {
    let rig = Rig::without_remote(AWKWARD_FOLDER, &[]);
    rig.program(
        "echo-all",
        r#"printf '%s\n' "$PWD" "$HIVEFORM_AUTOMATION" "$@" > ~/new; mv ~/new ~/got; echo logged"#,
    );
    fs::rename(rig.root.join("bin/echo-all"), rig.repo.join("echo 100%")).unwrap();
    let command = serde_json::json!([&["./echo 100%"], &AWKWARD[..]].concat());
    let units = format!(
        "units.scheduler = '{scheduler}'\n[units.echo]\nevery = '1m'\ncommand = {command}\n"
    );
    rig.manifest(&units);
    (rig, units)
}

#[track_caller]
fn assert_received_unchanged(rig: &Rig) {
    let expected = [&[rig.repo.to_str().unwrap(), "1"], &AWKWARD[..]].concat();
    assert_eq!(read(&rig.home.join("got")).lines().collect::<Vec<_>>(), expected);
}

/// Whether a `sleep` that a unit started is still there.
fn is_running(machine: &Machine, pid: &str) -> bool {
    machine.sh(&format!("grep -q sleep /proc/{pid}/cmdline")).code == Some(0)
}

fn plist(rig: &Rig, name: &str) -> std::path::PathBuf {
    rig.home.join(format!("Library/LaunchAgents/{}.plist", rig.unit_id(name)))
}

#[test]
fn a_plan_starts_no_scheduler_without_units_and_a_fixed_number_with_them() {
    let rig = Rig::new();
    for tool in ["systemctl", "launchctl", "crontab"] {
        rig.program(
            tool,
            &format!("echo {tool} >> ~/calls; exec '{STAND_IN_SCHEDULERS}/{tool}' \"$@\""),
        );
    }
    let calls_of_a_plan = |manifest: &str| {
        rig.manifest(manifest);
        rig.apply();
        write(&rig.home.join("calls"), "");
        rig.assert_converged();
        rig.noted("calls")
    };
    let many: String = (0..6).map(|n| BACKUP.replace("backup", &format!("job{n}"))).collect();
    assert_eq!(calls_of_a_plan(""), [""; 0]);
    assert_eq!(calls_of_a_plan(BACKUP), ["launchctl"; 2]);
    assert_eq!(calls_of_a_plan(&many), ["launchctl"; 2]);
    assert_eq!(calls_of_a_plan(""), [""; 0]);
}

#[test]
fn planning_units_writes_nothing() {
    let rig = Rig::new();
    rig.manifest(BACKUP);
    rig.assert_writes_nothing(|| {
        assert_eq!(rig.outline(), ["policy:create", "unit.backup:create"])
    });
    rig.apply();
    rig.assert_writes_nothing(|| {
        rig.hiveform(&["explain", "unit.backup"]).exits(0).says("StartInterval");
    });
}

#[test]
fn dropping_the_table_removes_only_this_projects_own_units() {
    let rig = Rig::new();
    rig.manifest(BACKUP);
    rig.apply();
    let own = plist(&rig, "backup");
    let by_hand = plist(&rig, "mine");
    let others = own.with_file_name("hiveform-blog-123456-backup.plist");
    write(&by_hand, "<plist/>");
    write(&others, &read(&own));

    rig.manifest("");
    assert_eq!(rig.outline(), ["unit.backup:remove"]);
    rig.apply();

    assert!(!own.exists() && by_hand.exists() && others.exists());
    rig.assert_converged();
}

#[test]
fn units_are_found_again_when_their_record_is_lost() {
    let rig = Rig::new();
    rig.manifest(&format!("{BACKUP}{}", BACKUP.replace("backup", "old")));
    rig.apply();
    fs::remove_file(rig.project_state().join("units.json")).unwrap();
    rig.manifest(BACKUP);
    assert_eq!(rig.outline(), ["unit.backup:update", "unit.old:remove"]);
    rig.apply();
    rig.assert_converged();
}

#[test]
fn each_change_can_be_undone() {
    let rig = Rig::new();
    let undo = |id: &str| rig.hiveform(&["undo", id, "--confirm"]);
    rig.manifest(BACKUP);
    rig.apply();
    let file = plist(&rig, "backup");
    let created = read(&file);
    let edited = created.replace("3600", "60");
    write(&file, &edited);
    rig.apply().says("it was edited");
    rig.manifest("");
    rig.apply();

    undo("3").exits(0);
    assert_eq!(read(&file), created);
    undo("2").exits(0);
    assert_eq!(read(&file), edited);
    undo("1").exits(2).says("it has changed since");
    write(&file, &created);
    undo("1").exits(0);
    assert!(!file.exists());
}

#[test]
fn an_undo_that_is_killed_before_it_loads_the_unit_is_finished_by_the_next() {
    let rig = Rig::new();
    rig.manifest(BACKUP);
    rig.apply();
    rig.manifest("");
    rig.apply();

    rig.crash_at("unit:written", &["undo", "--confirm"]);
    rig.hiveform(&["undo", "--confirm"]).exits(0);

    rig.manifest(BACKUP);
    rig.assert_converged();
}

#[test]
fn a_saved_move_to_another_scheduler_is_finished_after_a_crash() {
    for point in ["unit:removed", "unit:recorded", "unit:written"] {
        let rig = Rig::new();
        let under = |scheduler: &str| {
            let backup = "backup = { command = ['true'], every = '1h' }";
            rig.manifest(&format!("[units]\nscheduler = '{scheduler}'\n{backup}"))
        };
        under("cron");
        rig.apply();
        under("launchd");
        rig.hiveform(&["plan", "--out", "plan.json"]).exits(0);

        rig.crash_at(point, &["apply", "plan.json", "--confirm"]);
        rig.hiveform(&["apply", "plan.json", "--confirm"]);
        assert_eq!(rig.outline(), [""; 0], "{point}");
    }
}

#[test]
fn a_move_to_another_scheduler_survives_a_crash_at_each_step() {
    for point in ["unit:removed", "unit:recorded"] {
        let rig = Rig::new();
        write(&rig.home.join("crontab"), "");
        rig.manifest(&format!("units.scheduler = 'cron'\n{BACKUP}"));
        rig.hiveform(&["apply", "--confirm"]);
        assert!(read(&rig.home.join("crontab")).starts_with("0 * * * * "));

        rig.manifest(&format!("units.scheduler = 'launchd'\n{BACKUP}"));
        rig.hiveform(&["plan"]).says("it moves from cron to launchd");
        rig.crash_at(point, &["apply", "--confirm"]);
        rig.apply();

        assert_eq!(read(&rig.home.join("crontab")), "");
        assert!(plist(&rig, "backup").exists());
        rig.assert_converged();
    }
}

#[test]
fn the_path_finds_every_tool_and_does_not_follow_the_shell() {
    let rig = Rig::new();
    rig.manifest(&format!("gates.checks.tests_passed = ['run-tests']\n{BACKUP}"));
    let folder_with = |folder: &str, program: &str| {
        rig.program(program, "");
        fs::create_dir(rig.root.join(folder)).unwrap();
        fs::rename(rig.root.join("bin").join(program), rig.root.join(folder).join(program))
            .unwrap();
        rig.root.join(folder).display().to_string()
    };
    let from_shell = |folders: &[&str], args: &[&str]| {
        let path = format!("{}:{STAND_IN_SCHEDULERS}:/usr/bin:/bin", folders.join(":"));
        rig.run(rig.hiveform_command(args).env("PATH", path)).exits(0)
    };
    let plan_from = |folders: &[&str]| outline(&from_shell(folders, &["plan", "--json"]).json());
    let app = folder_with("app", "hivecontrol");
    let node = folder_with("node-20", "node");
    let idle = folder_with("idle", "unused");
    let tests = folder_with("tools", "run-tests");
    from_shell(&[&idle, &app, &node], &["apply", "--confirm"]);
    let file = plist(&rig, "backup");
    assert!(read(&file).contains(&format!("<string>{app}:{node}:")));

    assert_eq!(plan_from(&[&folder_with("node-22", "node")]), [""; 0]);
    assert_eq!(plan_from(&[&tests]), ["unit.backup:update"]);
    from_shell(&[&tests], &["apply", "--confirm"]);
    assert_eq!(plan_from(&[&idle, &app, &node]), [""; 0]);
    assert!([app, node, tests].iter().all(|folder| read(&file).contains(folder)));
}

#[test]
fn a_program_that_is_gone_is_drift() {
    let rig = Rig::new();
    rig.program("backup", "");
    rig.manifest("[units.supervisor]\n[units.backup]\ncommand = ['backup']\n");
    let old = rig.root.join("hiveform-0.1");
    rig.run(rig.command("cp", &rig.root).arg(env!("CARGO_BIN_EXE_hiveform")).arg(&old)).exits(0);
    rig.run(rig.command(&old, &rig.repo).args(["apply", "--confirm"])).exits(0);
    let about_units =
        || Vec::from_iter(rig.outline().into_iter().filter(|line| line.starts_with("unit.")));
    assert_eq!(about_units(), [""; 0]);

    fs::remove_file(old).unwrap();
    fs::remove_file(rig.root.join("bin/backup")).unwrap();

    assert_eq!(about_units(), ["unit.supervisor:update", "unit.backup unhealthy no_program"]);
    rig.hiveform(&["plan"]).says("hiveform-0.1 is gone");
}

#[test]
fn only_a_newer_hiveform_takes_over_a_unit() {
    let rig = Rig::new();
    rig.manifest("[units.supervisor]");
    rig.program("other", "");
    let other = rig.root.join("bin/other");
    rig.run(rig.command("cp", &rig.root).arg(env!("CARGO_BIN_EXE_hiveform")).arg(&other)).exits(0);
    rig.run(rig.command(&other, &rig.repo).args(["apply", "--confirm"])).exits(0);
    rig.program("other", "echo hiveform 999.0.0");
    rig.assert_converged();

    rig.program("other", "echo hiveform 0.0.9");

    rig.apply().says("older than this one");
    assert!(!read(&plist(&rig, "supervisor")).contains("bin/other"));
    rig.assert_converged();
}

#[test]
fn auto_stays_with_a_scheduler_that_stops_answering() {
    let rig = Rig::new();
    rig.manifest(&format!("{BACKUP}[workspaces.api]"));
    rig.hiveform(&["apply", "--confirm", "--target", "unit.*"]).exits(0);
    rig.program("launchctl", "echo 'Could not find domain' >&2; exit 112");
    assert_eq!(
        rig.outline(),
        ["policy:create", "workspace.api:create", "units unknown unreadable"]
    );
}

#[test]
fn mistakes_in_the_table_are_named() {
    let rig = Rig::new();
    for (table, error) in [
        ("[units.ingest]\ncommand = ['x']", "unknown key"),
        ("[units.superviser]", "did you mean `supervisor`?"),
        ("[units]\nschedular = 'cron'", "did you mean `scheduler`?"),
        ("[units.backup]", "`command`"),
        ("[units.'../x']\ncommand = ['x']", "not a valid unit name"),
        ("[units.supervisor]\nevery = '0'", "cannot run every 0s"),
    ] {
        rig.manifest(table);
        rig.hiveform(&["validate"]).exits(1).says(error);
    }
    rig.manifest("[units.x]\ncommand = ['true', \"a\\nb\"]\n[units.y]\ncommand = ['./absent']");
    assert_eq!(rig.outline(), ["unit.x blocked unwritable", "unit.y blocked no_program"]);
}

#[test]
fn an_agent_outlives_the_sweep_that_launched_it_and_the_supervisor_itself() {
    for scheduler in ["systemd", "cron"] {
        let rig = Rig::new();
        let Some(machine) = rig.machine(&[scheduler]) else { return };
        rig.program("launch-agent", "sleep 600 & echo $! >> ~/agents");
        let workspace = "setup.launch = ['launch-agent']\n[workspaces.api]\n";
        rig.manifest(&format!(
            "{workspace}[units.supervisor]\nevery = '1m'\nunattended = ['create']"
        ));
        machine.hiveform(&["apply", "--confirm", "--exclude", "api"]).exits(0);
        let sweep = match scheduler {
            "systemd" => format!("systemctl --user start {}.service", rig.unit_id("supervisor")),
            _ => "crontab -l | cut -d' ' -f6- | env -i sh".into(),
        };
        wait_until("a sweep has launched it", || {
            machine.sh(&sweep).exits(0);
            !rig.noted("agents").is_empty()
        });
        wait_until("the timer's own plan finds no drift in its unit", || {
            let report = machine.hiveform(&["drift", "--last"]);
            report.code != Some(1) && !report.stdout.contains("unit")
        });

        rig.manifest(workspace);
        machine.apply().says("unit.supervisor");

        assert!(is_running(&machine, &rig.noted("agents")[0]), "under {scheduler}");
    }
}
