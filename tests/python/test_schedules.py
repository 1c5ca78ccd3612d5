"""Schedules: against another implementation, in the decorator, and through the nights."""

import itertools
import random
import re
import shlex
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim, CronSimError

import caslock
from caslock import _native
from command import Command
from support import PATIENCE, ROOT, eventually


def microseconds(time):
    return int(time.timestamp()) * 1_000_000


def expect_firings_of_cronsim(schedule, zone, start, years, most):
    period = _native.Period.of_schedule(schedule.encode(), zone.encode())
    firings = CronSim(schedule, start.replace(tzinfo=ZoneInfo(zone)))
    end = microseconds(start.replace(tzinfo=UTC) + timedelta(days=366 * years))
    # Two firings that a change of the clocks moves to one instant begin one period.
    times = (time for time, _ in itertools.groupby(map(microseconds, firings)))
    count = 0
    for begin, after in itertools.islice(itertools.pairwise(times), most):
        for time in (begin, after - 1):
            assert period.containing(time) == (begin, after), (schedule, zone, time)
        count += 1
        if after > end:
            break
    assert count > 0


def random_field(dice, least, most, names=()):
    def word(number):
        named = number - least < len(names) and dice.random() < 0.4
        return dice.choice([str.upper, str.lower])(names[number - least]) if named else str(number)

    def item():
        first, last = sorted(dice.sample(range(least, most + 1), 2))
        span, step = f"{word(first)}-{word(last)}", dice.randint(2, most // 2)
        stepped = f"{span}/{min(step, last - first + 1)}"
        return dice.choice([word(first), word(last), span, stepped, f"*/{step}"])

    return "*" if dice.random() < 0.3 else ",".join(item() for _ in range(dice.randint(1, 3)))


def test_random_schedules_fire_as_in_cronsim():
    dice = random.Random(1)
    months = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
    weekdays = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"]
    compared = 0
    for turn in range(160):
        dense = f"{random_field(dice, 0, 59)} {random_field(dice, 0, 23)}"
        time = dense if turn % 2 else f"{dice.randrange(60)} {dice.randrange(24)}"
        days = [(1, 31), (1, 12, months), (0, 7, weekdays)]
        schedule = " ".join([time, *(random_field(dice, *field) for field in days)])
        start = datetime(2024, 1, 1) + timedelta(minutes=dice.randrange(4 * 365 * 1440))
        try:
            expect_firings_of_cronsim(schedule, "UTC", start, years=4, most=200)
            compared += 1
        except CronSimError:
            pass  # It refuses 31 February even beside a day of the week.
    assert compared > 150


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
def test_years_of_daylight_saving_time_are_as_in_cronsim(zone):
    for schedule in ["30 2 * * *", "0,30 1-3 * * sun", "15 * * 3,4,10,11 0", "0 0 29 2 *"]:
        expect_firings_of_cronsim(schedule, zone, datetime(2026, 1, 1), years=4, most=1500)


def test_a_job_succeeds_once_for_each_firing(local):
    # Two firings a year, of which the last was weeks ago and the next is months away.
    month = datetime.now(UTC).month
    schedule = f"0 0 1 {(month - 3) % 12 + 1},{(month + 3) % 12 + 1} *"
    assert local.job("a", schedule=schedule, start_within="1w")(lambda: "ran")() is None
    job = local.job("a", schedule=schedule, time_zone="Asia/Tokyo")(lambda: "ran")
    assert [job(), job()] == ["ran", None]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"schedule": "0 0 30 2 *"}, "never fires"),
        ({"schedule": "@daily", "once_per": "1d"}, "takes the place"),
        ({"schedule": "@daily", "start_within": 0}, "at least 1 second"),
        ({"start_within": 60}, "or schedule"),
    ],
)
def test_a_mistake_shows_at_import(local, options, words):
    with pytest.raises(caslock.InvalidError, match=words):
        local.job("a", **options)


@pytest.fixture
def cli(tmp_path):
    return Command(tmp_path)


def runs_at(cli, time, flags, script="echo ran"):
    cli.set_clock(time)
    outcome = cli.run(f"exec caslock run {flags} job -c '{script}'")
    assert outcome.stderr == ""
    return outcome.stdout == "ran\n"


def job_at(cli, time):
    cli.set_clock(time)
    cli("reap")
    (job,) = cli.json("jobs")["jobs"]
    return job


def test_the_manuals_line_sees_a_missed_tuesday_but_no_weekend(cli):
    (cli.folder / "url").write_text(cli.url)
    line = re.search(r"^\*/5 .* root (.*)", (ROOT / "docs/cron.md").read_text(), re.M)[1]
    line = "exec " + line.replace("/etc/caslock/", "").replace("/opt/report.sh", "echo ran")

    def runs(time):
        cli.set_clock(time)
        return cli.run(line).stdout == "ran\n"

    def check(time):
        cli.set_clock(time)
        cli("reap")
        return cli("check", "--missed", "4h")

    friday = ["2027-01-08 01:25", "2027-01-08 01:30", "2027-01-08 01:35"]
    assert [runs(time) for time in friday] == [False, True, False]
    assert check("2027-01-10 23:00").returncode == 0
    assert runs("2027-01-11 07:25")  # Every host was down until then.
    assert check("2027-01-12 05:29").returncode == 0
    assert not runs("2027-01-12 07:35")
    alarm = check("2027-01-12 07:40")
    assert alarm.returncode == 2
    assert alarm.stdout.startswith('CASLOCK CRITICAL - 1 of 1 jobs missed a firing: "report" | ')
    job = job_at(cli, "2027-01-12 07:41")
    assert job.pop("last_success").startswith("2027-01-11T07:25")
    assert job.pop("late_seconds") >= 371 * 60
    assert job == {
        "name": "report",
        "schedule": "30 2 * * 1-5",
        "time_zone": "Europe/Berlin",
        "last_outcome": "succeeded",
        "next_firing": "2027-01-13T01:30:00.000Z",
        "late": True,
        "late_since": "2027-01-12T01:30:00.000Z",
    }
    assert re.search(r"\nreport +30 2 .* 6h11m\n", cli("jobs").stdout)
    assert "forgot" in cli("jobs", "--forget", "report").stdout
    assert check("2027-01-12 07:45").returncode == 0
    assert cli.json("jobs")["jobs"] == []


@pytest.mark.parametrize("reaped", [False, True])
def test_a_changed_schedule_applies_at_once_whatever_the_reaper_does(cli, reaped):
    assert runs_at(cli, "2027-01-05 10:00", "--schedule @hourly")
    if reaped:
        job_at(cli, "2027-01-05 13:00")
    assert not runs_at(cli, "2027-01-05 13:01", "--schedule @monthly")
    job = job_at(cli, "2027-01-31 12:00")
    assert (job["schedule"], job["late_since"]) == ("@monthly", "2027-01-05T11:00:00.000Z")
    assert not runs_at(cli, "2027-01-31 12:01", "--schedule @monthly")
    assert runs_at(cli, "2027-01-31 12:02", "--once-per 1w --period-start 03:30")
    assert job_at(cli, "2027-01-31 12:03")["schedule"] == "every 1w from Mon 03:30"


@pytest.mark.parametrize("called", [False, True])
def test_a_schedule_may_change_while_its_job_runs(cli, called):
    cli.set_clock("2027-01-05 10:00")
    with cli.started(["caslock", "run", "--schedule", "@hourly", "job", "-c", "echo; cat"]) as old:
        old.stdout.readline()
        assert cli.run("caslock run -n -E 9 --schedule @daily job true").returncode == 9
        old.stdin.close()
        assert old.wait(PATIENCE) == 0
    if called:
        assert not runs_at(cli, "2027-01-05 10:30", "--schedule @daily")
    assert not job_at(cli, "2027-01-05 13:00")["late"]
    assert not runs_at(cli, "2027-01-05 13:01", "--schedule @daily")
    assert runs_at(cli, "2027-01-06 00:00", "--schedule @daily")


def test_a_change_does_not_bring_back_a_revoked_mark(cli):
    assert runs_at(cli, "2027-01-05 10:00", "--schedule @daily")
    assert cli("revoke", "job:once-per").returncode == 0
    job_at(cli, "2027-01-05 13:00")
    assert runs_at(cli, "2027-01-05 13:01", "--schedule @weekly")

    # Nor one whose period has ended since.
    assert runs_at(cli, "2027-01-05 14:00", "--schedule @hourly")
    assert cli("revoke", "job:once-per").returncode == 0
    assert runs_at(cli, "2027-01-05 14:10", "--schedule @hourly", "echo ran; exit 1")
    job_at(cli, "2027-01-05 17:00")
    assert runs_at(cli, "2027-01-05 17:01", "--schedule @daily")


def test_a_job_that_is_refused_after_a_clock_jump_is_late(cli):
    assert runs_at(cli, "2028-01-05 00:00", "--schedule @daily")
    cli.set_clock("2027-01-05 12:00")
    assert cli("run", "--schedule", "@daily", "job", "true").returncode == 69
    assert job_at(cli, "2027-01-09 09:00")["late_since"] == "2027-01-06T00:00:00.000Z"
    assert cli("revoke", "job:once-per").returncode == 0
    assert runs_at(cli, "2027-01-09 09:01", "--schedule @daily")
    assert not job_at(cli, "2027-01-09 23:00")["late"]
    assert job_at(cli, "2027-01-10 01:00")["late_since"] == "2027-01-10T00:00:00.000Z"


def test_a_change_neither_hides_a_missed_firing_nor_makes_one_up(cli):
    assert runs_at(cli, "2027-01-01 00:00", "--schedule @monthly")
    assert not runs_at(cli, "2027-01-20 12:00", "--schedule @daily --start-within 1h")
    assert not job_at(cli, "2027-01-20 12:01")["late"]
    assert not runs_at(cli, "2027-01-22 12:30", "--schedule @hourly --start-within 1m")
    assert job_at(cli, "2027-01-22 12:31")["late_since"] == "2027-01-21T00:00:00.000Z"


@pytest.mark.parametrize("second", ["00", "45"])
def test_a_host_with_an_old_line_does_not_reset_the_alarm(cli, second):
    assert runs_at(cli, f"2027-01-05 10:00:{second}", "--schedule '* * * * *' --record")
    for time in ["2027-01-05 10:02:10", "2027-01-05 10:03:10"]:
        assert not runs_at(cli, time, "--schedule '0 3 * * *'")
        assert cli("check", "--missed", "30s").returncode == 2
    assert runs_at(cli, "2027-01-05 10:04", "--schedule '* * * * *'", "echo ran; exit 1")
    assert job_at(cli, "2027-01-05 10:05")["late_since"] == "2027-01-05T10:01:00.000Z"
    assert runs_at(cli, "2027-01-05 10:06", "--schedule '* * * * *' --rerun")
    assert job_at(cli, "2027-01-05 10:06:30")["late_since"] is None


def test_a_change_back_counts_the_firings_since_the_last_success(cli):
    hourly = "--schedule @hourly --start-within 10m"
    assert runs_at(cli, "2027-01-05 10:00", hourly)
    assert not runs_at(cli, "2027-01-05 10:05", "--schedule @daily")
    assert not job_at(cli, "2027-01-05 14:00")["late"]
    assert not runs_at(cli, "2027-01-05 14:30", hourly)
    assert job_at(cli, "2027-01-05 14:31")["late_since"] == "2027-01-05T11:00:00.000Z"

    assert runs_at(cli, "2027-01-06 00:00", "--schedule @daily")
    assert not runs_at(cli, "2027-01-06 14:30", hourly)
    assert not job_at(cli, "2027-01-06 14:31")["late"]


@pytest.mark.parametrize("failed", [False, True])
def test_a_change_at_a_firing_waives_it_unless_it_was_tried(cli, failed):
    assert runs_at(cli, "2027-01-05 10:00", "--schedule @hourly")
    if failed:
        assert runs_at(cli, "2027-01-05 11:00", "--schedule @hourly", "echo ran; exit 1")
    assert not runs_at(cli, "2027-01-05 11:00:05", "--schedule @daily")
    assert job_at(cli, "2027-01-05 20:00")["late"] == failed


def test_verbose_reports_a_changed_schedule_once(cli):
    change = 'the schedule of "job" changes from "@yearly" in UTC to "every 1d" in Asia/Tokyo\n'
    assert runs_at(cli, "2027-01-05 10:00", "--schedule @yearly")
    line = "exec caslock run -v --once-per 1d --tz Asia/Tokyo job true"
    assert change in cli.run(line).stderr
    assert "changes" not in cli.run(line).stderr


def test_the_check_tells_no_job_from_a_job_that_nobody_calls(cli):
    cli("init")
    assert "OK - 0 of 0 jobs" in cli("check", "--missed", "1h").stdout
    assert runs_at(cli, "2027-01-05 10:00", "--schedule @daily")
    wrong = cli("check", "--missed", "1h", "--prefix", "jbo")
    assert wrong.returncode == 3
    assert wrong.stdout.startswith('CASLOCK UNKNOWN - no job whose name begins with "jbo"')
    cli.set_clock("2027-01-06 10:00")
    assert re.search("no run has started since.*--forget", cli("check", "--missed", "1h").stdout)
    assert runs_at(cli, "2027-01-06 10:01", "--schedule @daily", "echo ran; exit 1")
    assert cli("check", "--missed", "1h").stdout.endswith("; last outcome: failed\n")


def test_revoke_leaves_the_schedule_alone(cli):
    assert runs_at(cli, "2027-01-05 10:00", "--schedule @daily")
    for flags in [[], ["--now"]]:
        refusal = cli("revoke", "caslock:job", *flags)
        assert (refusal.returncode, 'jobs --forget "job"' in refusal.stderr) == (64, True)
    assert job_at(cli, "2027-01-05 11:00")["schedule"] == "@daily"


def test_a_revoked_job_is_due_until_its_firing_is_skipped(cli):
    cli.set_clock("2027-01-05 10:00")
    line = ["caslock", "run", "--schedule", "@daily", "--record", "job"]
    with cli.started([*line, "-c", "echo; cat"]) as run:
        run.stdout.readline()
        with cli.started([*line, "-w", "10m", "true"]) as skip:
            eventually(lambda: cli.json("status", "job")["waiters"])
            assert "next call starts it again" in cli("revoke", "job", "--reason", "stuck").stderr
            assert (run.wait(PATIENCE), skip.wait(PATIENCE)) == (75, 0)
    assert cli.json("history", "--failed")["runs"][0]["reason"] == "it was revoked: stuck"
    assert not runs_at(cli, "2027-01-05 11:00", "--schedule @daily")


def test_a_spent_try_is_not_called_done(cli):
    assert runs_at(cli, "2027-01-05 10:00", "--schedule @daily")
    assert "the job is done until" in cli("status", "job").stderr
    assert runs_at(cli, "2027-01-06 10:00", "--schedule @daily --no-retry", "echo ran; exit 1")
    for command in ["status", "revoke"]:
        assert "one try is spent until 2027-01-07" in cli(command, "job").stderr


def test_probe_and_forget_point_out_a_missing_table_and_per_host(cli):
    missing = cli("probe", "job")
    assert (missing.returncode, "does not exist" in missing.stderr) == (1, True)
    line = ["caslock", "run", "--schedule", "@daily", "--per-host", "job", "-c", "echo; cat"]
    with cli.started(line) as run:
        run.stdout.readline()
        assert "--per-host" in cli("probe", "job").stderr
        assert cli("probe", "job", "--per-host").returncode == 0
        assert cli("probe", "other").stderr == ""
        run.stdin.close()
        assert run.wait(PATIENCE) == 0
    assert "--per-host" in cli("jobs", "--forget", "job").stdout
    assert "forgot" in cli("jobs", "--forget", "job", "--per-host").stdout


def test_a_step_may_be_as_large_as_its_range(cli):
    assert runs_at(cli, "2027-01-05 10:00", "--schedule '*/60 */24 1-5/5 JAN *'")


def test_a_variable_before_the_command_needs_env_or_a_shell(cli):
    outcome = cli("run", "job", "--", "FOO=1", "true")
    assert (outcome.returncode, "put env before it, or give -c" in outcome.stderr) == (127, True)


def test_with_no_retry_only_a_success_or_a_rerun_keeps_the_alarm_off(cli):
    flags = "--schedule @daily --no-retry"
    assert runs_at(cli, "2027-01-05 00:00", flags)
    assert not job_at(cli, "2027-01-05 09:00")["late"]
    assert runs_at(cli, "2027-01-06 00:00", flags, "echo ran; exit 1")
    assert not runs_at(cli, "2027-01-06 00:05", flags)
    job = job_at(cli, "2027-01-06 09:00")
    assert (job["late"], job["last_outcome"]) == (True, "failed")
    assert runs_at(cli, "2027-01-06 09:01", flags + " --rerun")
    job = job_at(cli, "2027-01-06 10:00")
    assert (job["late"], job["last_outcome"]) == (False, "succeeded")


def test_history_tells_what_happened_last_night(cli):
    for time, name, command in [
        ("2027-01-01 02:00", "a", "false"),
        ("2027-01-01 03:00", "a", "true"),
        ("2027-02-05 02:00", "b", "false"),
        ("2027-02-05 03:00", "c", "true"),
    ]:
        cli.set_clock(time)
        cli("run", "--record", name, command)
    cli.set_clock("2027-02-05 08:00")

    def names(*flags):
        return "".join(run["name"] for run in cli.json("history", *flags)["runs"])

    assert [names(), names("--failed"), names("--since", "12h")] == ["cbaa", "ba", "cb"]
    assert [names("--limit", "1"), names("--prefix", "a"), names("a", "--failed")] == [
        "c",
        "aa",
        "a",
    ]
    assert re.search(r"\nb +2027-02-05T02:.* failed", cli("history", "--since", "12h").stdout)
    assert cli.json("reap", "--keep-runs", "forever")["runs_deleted"] == 0
    assert cli.json("reap")["runs_deleted"] == 1
    assert names() == "cba"


def test_bad_flags_name_their_cure(cli):
    for words, cure in {
        "run --schedule @reboot a true": "each host boots",
        "run --schedule 30 2 a true": "in quotes",
        "run --schedule @daily --once-per 1d a true": "drop those",
        "run --schedule @daily --schedule @hourly a true": "a name has one schedule",
        "run --schedule '*/90 * * * *' a true": "give at most 60",
        "run --schedule '0 9-17/10 * * *' a true": "give at most 9",
        "run --schedule 'CRON_TZ=Europe/Berlin 30 2 * * *' a true": "--tz",
        "run --schedule 'TZ=UTC @daily' a true": '"TZ=UTC @daily" names a time zone',
        "run --schedule '0 0 L * MON' a true": '"0 0 L * MON" has "L"',
        "run --once-per 1mo a true": "--schedule",
        "run --once-per 1M a true": "--schedule",
        "run --once-per '30 2 * * *' a true": "--schedule",
        "run --start-within 1h a true": "need --once-per T or --schedule",
        "history --since 1M": "months",
        "history a --prefix b": "or else --prefix",
        "metrics --listen 65536": "give a port",
        "metrics --listen ::1:9464": "[::]:9464",
    }.items():
        outcome = cli(*shlex.split(words))
        assert (outcome.returncode, cure in outcome.stderr) == (64, True), outcome.stderr
    for flag in ["--held-longer", "--warn-longer", "--succeeded-within"]:
        assert f"cannot go with {flag}" in cli("check", "--missed", "4h", flag, "6h").stdout
    assert "takes no NAME" in cli("check", "--missed", "4h", "a").stdout
    assert cli("check", "--missed", "1h").returncode == 3  # There is no table.
