//! A real `systemd --user`.

use std::fs;

use super::{BACKUP, assert_received_unchanged, awkward_project};
use crate::rig::{Rig, read, wait_until, write};

const DAEMON: &str = "[units.serve]\ncommand = ['sleep', '600']\n";

#[test]
fn awkward_text_loads_and_arrives_unchanged() {
    let (rig, units) = awkward_project("systemd");
    let Some(machine) = rig.machine(&["systemd"]) else { return };
    rig.program("it's $odd", "touch ~/odd-ran");
    rig.manifest(&format!("{units}{DAEMON}[units.odd]\ncommand = [\"it's $odd\"]\nevery = '1h'"));
    machine.apply();

    let verified = machine.sh("systemd-analyze --user verify ~/.config/systemd/user/hiveform-*");
    assert_eq!(verified.exits(0).stderr, "");
    let log = rig.project_state().join("units/echo.log");
    wait_until("both have run", || {
        rig.home.join("odd-ran").exists() && fs::read(&log).is_ok_and(|log| log == b"logged\n")
    });
    assert_received_unchanged(&rig);
    machine.assert_converged();
}

#[test]
fn random_words_arrive_unchanged() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&["systemd"]) else { return };
    let mut random = fastrand::Rng::with_seed(1);
    let letters = Vec::from_iter(r#"ahn%$'"\{};# é"#.chars());
    let word = |_| (0..random.u8(..6)).map(|_| random.choice(&letters).unwrap()).collect();
    let words: Vec<String> = (0..2000).map(word).collect();
    rig.program("note", r#"printf '%s\n' "$@" > ~/new; mv ~/new ~/got"#);
    let command = serde_json::json!([vec!["note".into()], words.clone()].concat());
    rig.manifest(&format!("units.note = {{ every = '1h', command = {command} }}"));
    machine.apply();
    wait_until("it has run", || rig.home.join("got").exists());
    assert_eq!(rig.noted("got"), words);
}

#[test]
fn each_way_that_a_unit_breaks_is_seen_and_mended() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&["systemd"]) else { return };
    rig.manifest(&format!("{BACKUP}{DAEMON}"));
    machine.apply().says("not found in systemd");
    let names = format!(
        "cd ~/.config/systemd/user; timer={}.timer daemon={}.service; ctl='systemctl --user'",
        rig.unit_id("backup"),
        rig.unit_id("serve")
    );
    let elapse = "cp $timer ~/kept; sed -i '/OnUnitActive/d; s/Sec=1$/Sec=1ms/' $timer
        $ctl daemon-reload; $ctl restart $timer
        until $ctl show $timer | grep -q SubState=elapsed; do sleep 0.05; done; cp ~/kept $timer";
    for (damage, reason) in [
        ("$ctl stop $timer", "it is stopped"),
        ("$ctl stop $daemon", "it is stopped"),
        ("$ctl disable $timer", "it is disabled"),
        ("echo Nice=5 >> $daemon", "-Nice=5"),
        ("rm $timer", "one of its files is missing"),
        ("rm $daemon; $ctl daemon-reload", "it is loaded with no file"),
        ("$ctl disable --now $daemon; rm $daemon; $ctl daemon-reload", "it is missing"),
        ("rm $daemon; $ctl mask $daemon", "it was edited"),
        (elapse, "it is active, with no next run"),
    ] {
        machine.sh(&format!("{names}; {damage}")).exits(0);
        machine.apply().says(reason);
        machine.assert_converged();
    }
    let drop_in =
        "mkdir $daemon.d; printf '[Service]\\nNice=5' > $daemon.d/x.conf; $ctl daemon-reload";
    machine.sh(&format!("{names}; {drop_in}")).exits(0);
    assert_eq!(machine.outline(), ["unit.serve unhealthy overridden"]);
}

#[test]
fn a_timer_repeats_and_its_failure_is_a_finding_until_it_passes() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&["systemd"]) else { return };
    rig.manifest("[units.job]\ncommand = ['test', '-e', 'mended']\nevery = '1s'");
    machine.hiveform(&["apply", "--confirm"]);
    wait_until("it fails", || machine.outline() == ["unit.job unhealthy failed"]);
    write(&rig.repo.join("mended"), "");
    wait_until("it passes", || machine.outline().is_empty());
}

#[test]
fn a_unit_changes_its_kind_moves_to_cron_and_leaves_nothing_behind() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&["systemd", "cron"]) else { return };
    let leftovers = || {
        let list = "find ~/.config -name 'hiveform-*'; systemctl --user list-units --all --no-legend 'hiveform-*'";
        machine.sh(list).exits(0).stdout
    };
    let timer = format!("{DAEMON}every = '1h'");
    for (manifest, has_timer) in [(&*timer, true), (DAEMON, false), (&timer, true)] {
        rig.manifest(manifest);
        machine.apply();
        assert_eq!(leftovers().contains(".timer"), has_timer);
        assert_eq!(leftovers().contains("default.target.wants"), !has_timer);
    }
    rig.manifest(&format!("units.scheduler = 'cron'\n{timer}"));
    machine.apply();
    assert_eq!(leftovers(), "");
    machine.sh("crontab -l").says("sleep 600");

    machine.hiveform(&["undo", "--confirm"]).exits(0);
    assert!(leftovers().contains(".timer"));
    assert_eq!(machine.sh("crontab -l").stdout, "");
}

#[test]
fn anti_halls_broken_units_are_findings_whose_command_works() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&["systemd"]) else { return };
    rig.manifest("[units]");
    let key =
        rig.hiveform(&["plan", "--json"]).json()["project"]["key"].as_str().unwrap().to_owned();
    let install = |suffix: &str, folder: &str| {
        let file =
            rig.home.join(format!(".config/systemd/user/anti-hall-devswarm-{suffix}.service"));
        write(
            &file,
            &format!("[Service]\nWorkingDirectory={folder}\nExecStart=\"/bin/sleep\" \"600\"\n"),
        );
        file
    };
    let quoted = install(&format!("ingest-{key}"), &format!("{:?}", rig.repo));
    install("ingest-gone-123456", "/gone");
    let sound = install("ingest-blog-123456", "/");
    let text = read(&sound);

    let plan = machine
        .hiveform(&["plan", "--json"])
        .says("systemd rejects")
        .says("/gone, which is gone")
        .json();
    assert_eq!(plan["actions"].as_array().unwrap().len(), 0);
    for finding in plan["findings"].as_array().unwrap() {
        machine.sh(finding["hint"].as_str().unwrap().split_once(": ").unwrap().1).exits(0);
    }

    machine.assert_converged();
    assert!(!quoted.exists() && read(&sound) == text);
}

#[test]
fn anti_halls_engine_is_seen_under_systemd_and_cron() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&["systemd"]) else { return };
    let is_seen = "anti-hall-engine runs /gone/ah-engine, which is gone";
    let service = rig.home.join(".config/systemd/user/anti-hall-engine.service");
    write(&service, "[Service]\nExecStart=\"/gone/ah-engine\" \"serve\"\n");
    rig.manifest("[units]");
    machine.hiveform(&["plan"]).says(is_seen);

    write(&rig.home.join("crontab"), "*/5 * * * * \"/gone/ah-engine\" serve >/dev/null 2>&1\n");
    rig.manifest("units.scheduler = 'cron'");
    rig.hiveform(&["plan"]).says(is_seen);
}

#[test]
fn another_home_leaves_the_unit_alone() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&["systemd"]) else { return };
    rig.manifest(BACKUP);
    machine.apply();
    write(&rig.root.join("none.toml"), "version = 1\n[units]");
    let elsewhere = |rest| {
        machine.sh(&format!("mkdir -p ~/other; HOME=~/other hiveform {rest} || echo exit $?"))
    };

    elsewhere("apply --confirm").says("exit 2").says("another HOME");
    elsewhere("apply --confirm --manifest ../none.toml").says("No changes");

    machine.assert_converged();
}
