//! launchd, which only a stand-in plays.

use std::fs;

use super::{BACKUP, plist};
use crate::rig::{Rig, read, write};

#[test]
fn the_property_lists_say_what_launchd_needs() {
    let rig = Rig::without_remote("a&b", &[]);
    rig.manifest("[units.supervisor]\n[units.serve]\ncommand = ['/bin/sh', '<&>']");
    rig.apply();
    let (sweep, daemon) = (read(&plist(&rig, "supervisor")), read(&plist(&rig, "serve")));
    let primary = format!("<string>{}/a&amp;b</string>", rig.root.display());
    for entry in [
        &format!("<string>-C</string>\n    {primary}\n    <string>supervise</string>"),
        &format!("<key>WorkingDirectory</key> {primary}"),
        "<key>StartInterval</key> <integer>90</integer>",
        "<key>AbandonProcessGroup</key> <true/>",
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
    let (id, file) = (rig.unit_id("backup"), plist(&rig, "backup"));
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

    write(&loaded, "-\t78");
    assert_eq!(rig.outline(), ["unit.backup unhealthy failed"]);
    write(&loaded, "4242\t78");
    rig.assert_converged();
}

#[test]
fn a_load_that_claims_success_is_not_believed() {
    let rig = Rig::new();
    rig.program("launchctl", "[ \"$1 $#\" != 'list 2' ]");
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
