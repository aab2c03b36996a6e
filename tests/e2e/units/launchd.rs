//! launchd, which only a stand-in plays.

use std::fs;

use super::{BACKUP, plist};
use crate::rig::{Rig, STAND_IN_SCHEDULERS, read, write};

#[test]
fn the_property_lists_say_what_launchd_needs() {
    let rig = Rig::without_remote("a&b", &[]);
    rig.manifest("[units.supervisor]\n[units.serve]\ncommand = ['/bin/sh', '<&>']");
    rig.apply();
    let sweep = read(&plist(&rig, "supervisor"));
    let daemon = read(&plist(&rig, "serve"));
    let primary = format!("<string>{}/a&amp;b</string>", rig.root.display());
    for entry in [
        &format!("<string>-C</string>\n    {primary}\n    <string>supervise</string>"),
        &format!("<key>WorkingDirectory</key> {primary}"),
        "<key>StartInterval</key> <integer>90</integer>",
        "<key>AbandonProcessGroup</key> <true/>",
        "<key>ProcessType</key> <string>Interactive</string>",
        "<key>HIVEFORM_AUTOMATION</key> <string>1</string>",
        "units/supervisor.log</string>",
    ] {
        assert!(sweep.contains(entry), "no {entry} in {sweep}");
    }
    assert!(daemon.contains("<string>&lt;&amp;&gt;</string>") && daemon.contains("KeepAlive"));
    assert!(!daemon.contains("StartInterval") && !daemon.contains("AbandonProcessGroup"));
}

#[test]
fn what_launchd_says_of_a_job_is_drift() {
    let rig = Rig::new();
    rig.manifest(BACKUP);
    rig.apply();
    let id = rig.unit_id("backup");
    let file = plist(&rig, "backup");
    let [loaded, disabled] =
        ["loaded", "disabled"].map(|set| rig.home.join("launchd").join(set).join(&id));
    let is_mended = |reason: &str| {
        rig.apply().says(reason);
        rig.assert_converged();
    };
    fs::remove_file(&loaded).unwrap();
    is_mended("it is stopped");
    write(&disabled, "");
    is_mended("it is disabled");
    fs::remove_file(&file).unwrap();
    is_mended("it is loaded with no file");

    for failed in ["-\t78", "-\t-9"] {
        write(&loaded, failed);
        assert_eq!(rig.outline(), ["unit.backup unhealthy failed"]);
    }
    for sound in ["4242\t78", "-\t0", "-\t-", "-\t(pe)"] {
        write(&loaded, sound);
        rig.assert_converged();
    }
}

#[test]
fn a_job_runs_once_in_the_session_that_exists() {
    let rig = Rig::new();
    rig.manifest(BACKUP);
    let state = rig.home.join("launchd");
    let id = rig.unit_id("backup");
    let moves = |reason: &str, to: [bool; 2]| {
        rig.apply().says(reason);
        assert_eq!(["loaded", "background"].map(|set| state.join(set).join(&id).exists()), to);
        rig.assert_converged();
    };
    write(&state.join("headless"), "");
    moves("not found in launchd", [false, true]);

    fs::remove_file(state.join("headless")).unwrap();
    moves("it moves to the desktop session", [true, false]);

    // Logging out ends the desktop session with its jobs.
    fs::remove_dir_all(state.join("loaded")).unwrap();
    write(&state.join("headless"), "");
    moves("there is no desktop session", [false, true]);

    rig.manifest("");
    moves("no longer declared", [false, false]);
}

#[test]
fn a_job_that_another_home_loaded_is_left_alone() {
    let rig = Rig::new();
    rig.manifest(BACKUP);
    let id = rig.unit_id("backup");
    let theirs = rig.root.join("other home/job.plist");
    write(&theirs, "<string>/other home/units/backup.log</string>");
    write(&rig.home.join("launchd/loaded").join(id), &format!("-\t0\t{}", theirs.display()));
    assert_eq!(rig.outline(), ["unit.backup blocked other_home"]);
}

#[test]
fn a_repository_that_macos_guards_is_named_with_the_step() {
    for folder in ["Documents", "Library/Mobile Documents"] {
        let rig = Rig::without_remote(&format!("home/{folder}/shop"), &[]);
        rig.manifest(BACKUP);
        rig.hiveform(&["plan"]).says(&format!("out of ~/{folder},")).says("Full Disk Access");
        rig.apply();
        assert_eq!(rig.outline(), ["units waiting guarded_folder"]);

        write(&rig.home.join("launchd/loaded").join(rig.unit_id("backup")), "-\t78");
        assert!(rig.outline().contains(&"units unhealthy guarded_folder".into()));

        rig.manifest(&format!("units.scheduler = 'cron'\n{BACKUP}"));
        assert!(!rig.outline().iter().any(|line| line.ends_with("guarded_folder")));
    }
    let rig = Rig::without_remote("home/Documents-old/shop", &[]);
    rig.manifest(BACKUP);
    rig.apply();
    rig.assert_converged();
}

#[test]
fn a_load_that_claims_success_is_not_believed() {
    let rig = Rig::new();
    let script = format!("[ $1 = bootstrap ] || exec '{STAND_IN_SCHEDULERS}/launchctl' \"$@\"");
    rig.program("launchctl", &script);
    rig.manifest(BACKUP);
    rig.hiveform(&["apply", "--confirm"]).exits(1).says("it ran, but it is stopped");
}

#[test]
fn anti_halls_broken_jobs_are_findings_and_a_sound_one_is_live() {
    let rig = Rig::new();
    rig.manifest("[units.supervisor]");
    rig.apply();
    let supervisor = "com.anti-hall.devswarm-supervisor";
    let file = rig.home.join(format!("Library/LaunchAgents/{supervisor}.plist"));
    let runs = |program: &str| {
        write(
            &file,
            &format!("<key>ProgramArguments</key>\n<array>\n<string>{program}</string>\n</array>"),
        );
        rig.hiveform(&["explain", "unit.supervisor"]).stdout.contains("which is live")
    };
    write(&rig.home.join("launchd/loaded").join(supervisor), "-\t0");
    write(&rig.home.join("launchd/loaded/com.anti-hall.devswarm-ingest.blog-123456"), "77\t0");

    assert!(runs("/bin/sh"));
    assert!(!runs("/gone/a&amp;b/node"));

    let plan = rig.hiveform(&["plan"]).says("runs /gone/a&b/node, which is gone");
    plan.says("blog-123456 is loaded with no file").says("launchctl bootout");
}

#[test]
fn ingest_is_installed_as_a_daemon() {
    let rig = Rig::new();
    rig.manifest("[units.ingest]");
    rig.apply();
    let daemon = read(&plist(&rig, "ingest"));
    assert!(daemon.contains("<string>ingest</string>") && daemon.contains("KeepAlive"), "{daemon}");
    rig.assert_converged();
}
