//! A metric's inputs and constants are those of its row: its box, core, socket or task.

use super::ms;
use crate::aggregate::{ErrorBar, Value};
use crate::attr::PmuType;
use crate::cpus::Cpu;
use crate::tables::Sources;
use crate::testing::capture::Capture;
use crate::testing::machine::FakeMachine;
use crate::testing::scenario::Scenario;
use crate::testing::simulator::{CYCLES, INSTRUCTIONS, Moment, Pmu, World};

/// Two sockets of two cores of two threads, each socket with two CHAs, channels and links.
const SERVER: &str = "
    cpuid GenuineIntel-6-55-4
    package 0,4 1,5
    package 2,6 3,7
    pmu cpu 4
    format event=config:0-7 umask=config:8-15 any=config:21 cmask=config:24-31
    pmu msr 10
    format event=config:0-7
    event tsc event=0
    pmu cstate_core 11
    cpumask 0-3
    format event=config:0-7
    event c6-residency event=2
    pmu cstate_pkg 12
    cpumask 0,2
    format event=config:0-7
    event c6-residency event=3
    pmu uncore_cha_{0..1} 20
    cpumask 0,2
    format event=config:0-7 umask=config:8-15 filter=config1:32-63
    event clockticks event=1
    event misses event=0x35
    event waiting event=0x36
    pmu uncore_imc_{0..1} 22
    cpumask 0,2
    format event=config:0-7 umask=config:8-15
    event cas_count_read event=4,umask=3 scale=6.103515625e-5 unit=MiB
    pmu uncore_iio_{0..1} 26
    cpumask 0,2
    die0 0000:1{}
    die1 0000:8{}
    format event=config:0-7 umask=config:8-15 ch_mask=config1:0-7 fc_mask=config1:8-10
    pmu uncore_upi_{0..1} 24
    cpumask 0,2
    format event=config:0-7 umask=config:8-15";

/// Formulas with the same mistakes as the kernel's.
const TABLE: &str = r#"[
    {"MetricName": "core_c6", "MetricExpr": "cstate_core@c6\\-residency@ / msr@tsc@"},
    {"MetricName": "package_c6", "MetricExpr": "cstate_pkg@c6\\-residency@ / msr@tsc@"},
    {"MetricName": "mesh_ghz", "MetricExpr":
     "cha@clockticks@ / (source_count(cha@clockticks@) * #num_packages) / 1e9 / duration_time"},
    {"MetricName": "socket_clks", "MetricExpr": "cha_0@clockticks@"},
    {"MetricName": "die_ghz", "MetricExpr": "socket_clks / #num_dies / duration_time / 1e9"},
    {"MetricName": "miss_ns", "MetricExpr": "1e9 * cha@waiting@ / cha@misses@ / cha_0@event=0x1@"},
    {"MetricName": "turbo", "MetricExpr": "cycles / CPU_CLK_UNHALTED.REF_TSC"},
    {"MetricName": "x_core_frequency", "MetricExpr": "turbo * msr@tsc@ / 1e9 / duration_time"},
    {"MetricName": "x_cpus_utilized", "MetricExpr": "CPU_CLK_UNHALTED.REF_TSC / msr@tsc@"},
    {"MetricName": "x_cpu_utilization", "MetricExpr": "x_cpus_utilized / #num_cpus_online"},
    {"MetricName": "cpu_utilization", "MetricExpr": "x_cpus_utilized"},
    {"MetricName": "misses_per_instruction", "MetricExpr": "cha@misses@ / instructions"},
    {"MetricName": "both_units", "MetricExpr": "cha@misses@ + UNC_M_CAS_COUNT.RD"},
    {"MetricName": "UNC_M_PMM_READ_LATENCY", "ScaleUnit": "6000000000ns",
     "MetricExpr": "cha@waiting@ / cha@misses@ / cha@clockticks@"},
    {"MetricName": "UNC_M_PMM_BANDWIDTH.TOTAL", "MetricExpr": "cha@misses@ + cha@misses@"},
    {"MetricName": "powerbus_freq", "MetricExpr": "cha@clockticks@", "ScaleUnit": "1e-9GHz"},
    {"MetricName": "tma_retiring", "MetricExpr": "0.5"},
    {"MetricName": "tma_x87_use", "MetricExpr": "UOPS_RETIRED.RETIRE_SLOTS * UOPS_EXECUTED.X87 / cycles"},
    {"MetricName": "one_unit_ghz", "MetricExpr":
     "cha@clockticks@ / source_count(cha@clockticks@) / 1e9 / duration_time"},
    {"MetricName": "one_unit_ns", "MetricExpr":
     "1e9 * cha@waiting@ / cha@misses@ / (cha@clockticks@ / source_count(cha@clockticks@))"},
    {"MetricName": "percent_cpu_utilization", "ScaleUnit": "100%",
     "MetricExpr": "(100 * CPU_CLK_UNHALTED.REF_TSC / msr@tsc@) / 100"},
    {"MetricName": "core_clks", "MetricExpr": "CPU_CLK_UNHALTED.THREAD_ANY / 2 if #smt_on else cycles"},
    {"MetricName": "waiting_in_all", "MetricExpr":
     "cha@waiting@ / (cha@clockticks@ / source_count(cha@clockticks@)) * #num_packages"},
    {"MetricName": "late", "MetricExpr": "instructions * MEM_INST_RETIRED.LOCK_LOADS:R / cycles"}
]"#;

/// Counts in a millisecond. The TSC runs at 1 GHz, and CPUs are busy for half the time at 2 GHz.
fn rate(moment: Moment) -> u64 {
    let socket = u64::from(moment.cpu.0 % 4 / 2);
    match moment.code {
        0 | CYCLES => 1_000_000,
        // Reference cycles, and those in which a thread has its core to itself.
        0x300 | 0x13c | 0x23c => 500_000,
        INSTRUCTIONS => 4000,
        1 => 2_400_000,
        2 => 250_000,
        3 => 50_000,
        0x35 | 0x2135 => 1000,
        0x36 | 0x2136 => 240_000,
        // UNC_UPI_TxL_FLITS.ALL_DATA
        0xf02 => 9000 * (1 + socket),
        // UNC_IIO_DATA_REQ_OF_CPU.MEM_READ
        0x483 => 25_000 * (1 + socket),
        // UNC_M_CAS_COUNT.RD
        0x304 => 1000 * (1 + socket),
        code => code,
    }
}

fn world() -> World {
    let msr = Pmu {
        kind: PmuType(10),
        ..Pmu::core(4)
    };
    let mut pmus = vec![Pmu::core(8), msr];
    pmus.extend([11, 12, 20, 21, 22, 23, 24, 25, 26, 27].map(Pmu::uncore));

    World {
        pmus,
        rate: Box::new(rate),
        ..World::default()
    }
}

fn record(world: World, line: &str) -> Capture {
    let files = FakeMachine::described(SERVER);
    let mapfile = "Family-model,Version,Filename,EventType\n.*,v1,model,core";
    files.write("tables/arch/x86/mapfile.csv", mapfile);
    files.write("tables/arch/x86/model/metrics.json", TABLE);

    let sources = Sources {
        directory: Some(files.root.path().join("tables")),
        ..Sources::default()
    };
    Scenario::with_tables(files, world, line, sources).capture()
}

/// The value of `metric` in each row that `view` gives it, to three decimals.
fn values(capture: &Capture, view: &str, metric: &str) -> Vec<Option<f64>> {
    let metrics = capture.total(view).metrics;
    let named = metrics.iter().filter(|entry| entry.name == metric);
    named
        .map(|entry| Some((entry.measurement.value.number()? * 1e3).round() / 1e3))
        .collect()
}

#[test]
fn residencies_frequencies_and_latencies_are_the_same_in_every_row() {
    for (metric, wanted) in [
        ("core_c6", 0.25),
        ("package_c6", 0.05),
        ("core_c6_residency", 25.0),
        ("package_c6_residency", 5.0),
        // Skylake's clock is event 0, which counts at the TSC's rate here.
        ("uncore_frequency", 1.0),
        ("dram_read_latency", 240.0),
        ("mesh_ghz", 2.4),
        ("die_ghz", 2.4),
        ("miss_ns", 100.0),
        ("one_unit_ghz", 2.4),
        ("one_unit_ns", 100.0),
        ("percent_cpu_utilization", 50.0),
        ("UNC_M_PMM_READ_LATENCY", 100.0),
        ("powerbus_freq", 2.4),
        ("tma_x87_use", 0.002),
        ("x_core_frequency", 2.0),
        ("x_cpu_utilization", 0.5),
        ("cpu_utilization", 0.5),
    ] {
        for target in ["-a", "-C 0,4"] {
            let capture = record(world(), &format!("{target} -M {metric} --timeout 500"));

            for view in ["", "--per-socket", "--per-core", "-A", "--no-merge"] {
                let mut found = values(&capture, view, metric);
                found.dedup();
                assert_eq!(found, [Some(wanted)], "{metric} {target} {view}");
            }
        }
    }
}

#[test]
fn a_rate_is_for_one_second_however_long_the_run() {
    let metric = "UNC_M_PMM_BANDWIDTH.TOTAL";
    let capture = record(world(), &format!("-a -M {metric} --timeout 500"));

    assert_eq!(values(&capture, "", metric), [Some(8e6)]);
}

#[test]
fn an_occupancy_is_the_sum_of_the_rows_sockets() {
    let capture = record(world(), "-a -M waiting_in_all --timeout 500");

    assert_eq!(values(&capture, "", "waiting_in_all"), [Some(0.4)]);
    assert_eq!(
        values(&capture, "--per-socket", "waiting_in_all"),
        [Some(0.2); 2]
    );
}

#[test]
fn utilized_cpus_are_those_of_the_row() {
    let capture = record(world(), "-a -M x_cpus_utilized app");

    assert_eq!(values(&capture, "", "x_cpus_utilized"), [Some(4.0)]);
    assert_eq!(
        values(&capture, "--per-socket", "x_cpus_utilized"),
        [Some(2.0); 2]
    );
}

#[test]
fn a_sleeping_tasks_utilization_is_of_wall_time_and_its_frequency_of_cpu_time() {
    let mostly_asleep = World {
        task_cpu: Box::new(|time| (time < ms(100)).then_some(Cpu(0))),
        ..world()
    };
    let capture = record(mostly_asleep, "-M cpu_utilization,x_core_frequency app");

    assert_eq!(values(&capture, "", "cpu_utilization"), [Some(0.05)]);
    assert_eq!(values(&capture, "", "x_core_frequency"), [Some(2.0)]);
}

#[test]
fn the_machines_size_in_a_formula_is_the_rows() {
    let size = "--formula size=0*cycles+100*#num_packages+10*#num_cores+#num_cpus_online";
    let whole = record(world(), &format!("-a {size} app"));
    let part = record(world(), &format!("-C 0-1,4 {size} app"));

    assert_eq!(values(&whole, "", "size"), [Some(248.0)]);
    assert_eq!(values(&whole, "--per-socket", "size"), [Some(124.0); 2]);
    assert_eq!(values(&whole, "--per-core", "size"), [Some(112.0); 4]);
    assert_eq!(values(&part, "", "size"), [Some(123.0)]);
}

#[test]
fn an_uncore_row_has_the_size_of_what_its_counters_serve() {
    let capture = record(world(), "-a --formula cores=0*cha@misses@+#num_cores app");

    assert_eq!(values(&capture, "-A", "cores"), [Some(2.0); 4]);
}

#[test]
fn each_channel_has_its_own_bandwidth() {
    let capture = record(world(), "-a -M memory_bandwidth_read,both_units app");
    let bandwidth = |view| values(&capture, view, "memory_bandwidth_read");

    assert_eq!(bandwidth(""), [Some(384.0)]);
    assert_eq!(bandwidth("--no-merge"), [Some(192.0); 2]);
    assert_eq!(
        bandwidth("--no-merge --per-socket"),
        [64.0, 64.0, 128.0, 128.0].map(Some)
    );
    assert_eq!(bandwidth("-A"), [64.0, 128.0, 64.0, 128.0].map(Some));
    assert_eq!(values(&capture, "--no-merge", "both_units"), [None; 2]);
}

#[test]
fn each_link_has_its_own_bandwidth() {
    let capture = record(world(), "-a -M Interconnect app");
    let sent = |view| values(&capture, view, "link_bandwidth_transmit");

    assert_eq!(sent(""), [Some(384.0)]);
    assert_eq!(sent("-A"), [64.0, 128.0, 64.0, 128.0].map(Some));
}

#[test]
fn iostat_gives_each_chosen_root_port_its_own_traffic() {
    let reads = |option: &str, view: &str| {
        let capture = record(world(), &format!("{option} app"));
        values(&capture, &format!("{option} {view}"), "pcie_inbound_read")
    };

    assert_eq!(
        reads("--iostat", ""),
        [100.0, 100.0, 200.0, 200.0].map(Some)
    );
    assert_eq!(
        reads("--iostat=0000:81,0:10", "--totals"),
        [100.0, 200.0, 300.0].map(Some)
    );

    let scenario = Scenario::new(FakeMachine::described(SERVER), world(), "--iostat app");
    let table = scenario.printed("--iostat -x,", |report| _ = scenario.run(report).unwrap());
    assert!(table.contains("\n0000:81,200.0,"), "{table}");
}

#[test]
fn a_sockets_count_is_not_booked_to_the_first_of_its_nodes() {
    let machine = SERVER.replacen("pmu cpu", "nodes 0,4 1,5 2,6 3,7\npmu cpu", 1);
    let line = "-a -e cstate_pkg/c6-residency/,cstate_core/c6-residency/ app";
    let scenario = Scenario::new(FakeMachine::described(&machine), world(), line);

    let rows = scenario.printed("--per-node -x,", |report| _ = scenario.run(report).unwrap());
    let places: Vec<_> = rows.lines().filter_map(|row| row.split_once(',')).collect();
    let places: Vec<_> = places.into_iter().map(|(place, _)| place).collect();
    assert_eq!(places, ["S0", "S1", "N0", "N1", "N2", "N3"]);
}

#[test]
fn scaled_gives_an_event_in_its_printed_unit() {
    let formulas = "--formula lines=imc*@cas_count_read@ \
        --formula mebibytes=scaled(imc*@cas_count_read@) \
        --formula msec=scaled(cpu-clock) --formula ns=scaled(duration_time)";
    let capture = record(world(), &format!("-a {formulas} app"));

    assert_eq!(values(&capture, "", "lines"), [Some(6e6)]);
    assert_eq!(values(&capture, "", "mebibytes"), [Some(366.211)]);
    assert_eq!(values(&capture, "", "ns"), [Some(1e9)]);

    let rows = capture.total("").rows;
    let clock = rows.iter().find(|row| row.name == "cpu-clock").unwrap();
    assert_eq!(
        values(&capture, "", "msec"),
        [clock.measurement.value.number()]
    );
}

#[test]
fn an_uncore_count_is_set_only_against_the_cpus_that_it_serves() {
    let metric = "misses_per_instruction";
    let of_run = |target: &str, view| {
        values(
            &record(world(), &format!("{target} -M {metric} app")),
            view,
            metric,
        )
    };

    assert_eq!(of_run("-a", ""), [Some(0.125)]);
    assert_eq!(of_run("-a", "--per-socket"), [Some(0.125); 2]);
    assert_eq!(of_run("-C 0-1,4-5", ""), [Some(0.125)]);

    assert_eq!(of_run("-a", "--per-core"), [None; 2]);
    assert_eq!(of_run("-C 0", ""), [None]);
    assert_eq!(of_run("", ""), [None]);
}

#[test]
fn a_threads_topdown_does_not_come_from_half_of_its_cores_cycles() {
    let opens_cycles_of_core = |target: &str| {
        let scenario = Scenario::new(FakeMachine::described(SERVER), world(), target);
        let mut events = scenario.plan.events.iter();
        events.any(|planned| planned.name == "CPU_CLK_UNHALTED.THREAD_ANY")
    };
    assert!(opens_cycles_of_core("-a -M retiring app"));
    assert!(!opens_cycles_of_core("-a -A -M retiring app"));

    let alone = record(world(), "-M core_clks app");
    assert_eq!(values(&alone, "", "core_clks"), [Some(1e9)]);

    let by_core = record(world(), "-a -M retiring app");
    assert_eq!(values(&by_core, "-A", "retiring"), [None; 8]);
}

#[test]
fn rates_of_whole_cpus_are_for_a_second_of_wall_time() {
    let capture = record(world(), "-a -e cpu-clock,instructions,r11 app");
    assert_eq!(
        values(&capture, "", "per_wall_second")[1],
        Some(8.0 * 17_000.0)
    );

    // `cpu-clock` says nothing of how busy the CPUs were.
    assert_eq!(values(&capture, "", "CPUs_utilized"), []);
}

#[test]
fn rates_of_a_task_say_that_they_are_for_a_second_of_cpu_time() {
    let mostly_asleep = World {
        task_cpu: Box::new(|time| (time < ms(100)).then_some(Cpu(0))),
        ..world()
    };
    let capture = record(mostly_asleep, "-e task-clock,r11 app");

    assert_eq!(values(&capture, "", "per_cpu_second"), [Some(17_000.0)]);
}

#[test]
fn a_missing_retirement_latency_gives_an_estimate() {
    let capture = record(world(), "-M late app");
    let late = capture.total("").metric("late");

    assert!(matches!(late.value, Value::Real(value) if (value - 0.004 * 63.76).abs() < 1e-9));
    assert_eq!(late.error, ErrorBar::Unknown);
    capture.has_noted("lacks a retirement latency");
}
