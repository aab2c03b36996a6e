//! Debian's cron and crontab, and a stand-in for a crontab that fails.

use std::time::{Duration, Instant};
use std::{fs, thread};

use super::{BACKUP, assert_received_unchanged, awkward_project, is_running};
use crate::rig::{Rig, read, wait_until, write};

const CRON: &str = "units.scheduler = 'cron'\n";
const DAEMON: &str =
    "[units.serve]\ncommand = ['sh', '-c', 'echo $$ >> ~/started; exec sleep 600']\n";

#[test]
fn a_crontab_that_cannot_be_read_is_never_replaced() {
    let rig = Rig::new();
    rig.program("crontab", "[ $1 = -l ] || touch ~/replaced; echo 'Permission denied' >&2; exit 1");
    rig.manifest(&format!("{CRON}{BACKUP}"));
    rig.hiveform(&["apply", "--confirm"]).exits(2).says("Permission denied");
    assert!(!rig.home.join("replaced").exists());
}

#[test]
fn crontab_gets_the_whole_table_even_if_hiveform_is_killed() {
    let rig = Rig::new();
    let theirs = "0 0 * * * true\n".repeat(10_000);
    write(&rig.home.join("crontab"), &theirs);
    let install = "kill -9 $PPID; cat > ~/new; mv ~/new ~/installed";
    rig.program("crontab", &format!("[ $1 = -l ] && exec cat ~/crontab; {install}"));
    rig.manifest(&format!("{CRON}{BACKUP}"));
    assert_eq!(rig.hiveform(&["apply", "--confirm"]).code, None);
    wait_until("it is installed", || rig.home.join("installed").exists());
    assert!(read(&rig.home.join("installed")).starts_with(&theirs));
}

#[test]
fn what_cron_cannot_express_is_explained() {
    let rig = Rig::new();
    let plan = |unit: &str| {
        rig.manifest(&format!("{CRON}{unit}"));
        rig.hiveform(&["plan"]).exits(0)
    };
    plan("[units.supervisor]").says("cannot run something every 1m 30s, so it runs every 1m");
    plan(&BACKUP.replace("1h", "45m")).says("blocked").says(r#"set `every` to "30m" or "1h""#);
    plan(&BACKUP.replace("1h", "10s")).says(r#"set `every` to "1m""#);
    plan(&BACKUP.replace("1h", "6h")).says("+0 */6 * * * ");
    plan(&BACKUP.replace("'true'", &format!("'true', '{}'", "x".repeat(999)))).says("cron's limit");
}

#[test]
fn only_hiveforms_own_lines_change() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&["cron"]) else { return };
    let theirs = b"# caf\xe9\nMAILTO=\"\"\n\n0 0 1 1 * true # hiveform:blog-123456:backup\n";
    fs::write(rig.home.join("theirs"), theirs).unwrap();
    machine.sh("crontab ~/theirs").exits(0);
    rig.manifest(&format!("{BACKUP}{}", BACKUP.replace("backup", "other")));
    machine.apply().says("not found in cron");
    machine.assert_converged();

    for edit in ["/run-unit/s/^/#/", "/run-unit/p", "/run-unit/d"] {
        machine.sh(&format!("crontab -l | sed '{edit}' | crontab -")).exits(0);
        machine.apply().says("2 done");
        assert_eq!(machine.sh("crontab -l | grep -ac '^0.*run-unit'").stdout, "2\n");
    }
    rig.manifest("");
    machine.apply();
    machine.sh("crontab -l | cmp - ~/theirs").exits(0);
}

#[test]
fn a_cron_that_is_not_running_does_not_count() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&[]) else { return };
    rig.manifest(BACKUP);
    assert_eq!(machine.outline(), ["units blocked no_scheduler"]);
    rig.manifest(&format!("{CRON}{BACKUP}"));
    machine.apply();
    assert_eq!(machine.outline(), ["units unhealthy scheduler_down"]);
}

#[test]
fn a_daemon_runs_once_reports_its_death_and_stops_with_its_line() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&["cron"]) else { return };
    rig.manifest(DAEMON);
    machine.apply();
    // As cron would, without waiting for its minute, and with cron itself out of the way.
    let line = machine.sh("kill -STOP $(cat /run/crond.pid); crontab -l | cut -d' ' -f6-").stdout;
    let start = |count: usize| {
        machine.sh(&format!("({line}) >/dev/null 2>&1 &")).exits(0);
        wait_until("it starts", || rig.noted("started").len() == count);
        rig.noted("started").pop().unwrap()
    };
    let first = start(1);
    machine.sh(&line).exits(0);
    assert_eq!(rig.noted("started").len(), 1);

    machine.sh(&format!("kill {first}")).exits(0);
    wait_until("its death shows", || machine.outline() == ["unit.serve unhealthy failed"]);
    let second = start(2);
    machine.assert_converged();

    rig.manifest("");
    assert!(is_running(&machine, &second));
    machine.apply();
    assert!(!is_running(&machine, &second));
}

#[test]
fn anti_halls_orphaned_line_is_a_finding_whose_command_works() {
    let rig = Rig::new();
    let kept = "0 0 * * * true\n";
    let orphan = "# anti-hall-devswarm-ingest-blog-123456\n\
                  * * * * * cd '/gone away' && HOME='/' '/bin/sh' >> '/no/log' 2>&1\n";
    write(&rig.home.join("crontab"), &format!("{orphan}{kept}"));
    rig.manifest(CRON);
    let finding = rig.plan()["findings"][0].take();
    assert_eq!(finding["code"], "orphaned");
    let command = finding["hint"].as_str().unwrap().split_once(": ").unwrap().1;
    rig.run(rig.command("sh", &rig.repo).args(["-c", command])).exits(0);
    assert_eq!(read(&rig.home.join("crontab")), kept);
}

#[test]
#[ignore = "waits for a real cron minute; run it with --ignored"]
fn cron_itself_runs_the_lines() {
    let (rig, units) = awkward_project("cron");
    let Some(machine) = rig.machine(&["cron"]) else { return };
    rig.manifest(&format!("{units}{DAEMON}"));
    machine.apply();
    let began = Instant::now();
    while !rig.home.join("got").exists() && began.elapsed() < Duration::from_secs(130) {
        thread::sleep(Duration::from_millis(200));
    }
    assert_received_unchanged(&rig);
    wait_until("the daemon starts", || rig.noted("started").len() == 1);
    machine.assert_converged();

    rig.manifest("");
    machine.apply();
    assert!(!is_running(&machine, &rig.noted("started")[0]));
    assert_eq!(read(&rig.project_state().join("units/echo.log")), "logged\n");
}
