//! Every built-in metric on every model that it is given to.

use super::TestHost;
use crate::diag::Result;
use crate::expr::Inputs;
use crate::metric::{Compiler, Formula, Formulas, MetricTarget};
use crate::resolve::ResolvedSpec;
use crate::testing::machine::FakeMachine;

/// A CPU id for each model with a topdown method, and the slots a cycle of each of its core PMUs.
const MODELS: [(&str, &[u32]); 42] = [
    ("GenuineIntel-6-2A-1", &[4]),
    ("GenuineIntel-6-2D-1", &[4]),
    ("GenuineIntel-6-3A-1", &[4]),
    ("GenuineIntel-6-3E-1", &[4]),
    ("GenuineIntel-6-3C-1", &[4]),
    ("GenuineIntel-6-3F-1", &[4]),
    ("GenuineIntel-6-3D-1", &[4]),
    ("GenuineIntel-6-56-1", &[4]),
    ("GenuineIntel-6-4F-1", &[4]),
    ("GenuineIntel-6-5E-1", &[4]),
    ("GenuineIntel-6-55-4", &[4]),
    ("GenuineIntel-6-55-7", &[4]),
    ("GenuineIntel-6-7E-1", &[5]),
    ("GenuineIntel-6-6A-1", &[5]),
    ("GenuineIntel-6-8C-1", &[5]),
    ("GenuineIntel-6-A7-1", &[5]),
    ("GenuineIntel-6-8F-1", &[6]),
    ("GenuineIntel-6-CF-1", &[6]),
    ("GenuineIntel-6-AD-1", &[6]),
    ("GenuineIntel-6-96-1", &[4]),
    ("GenuineIntel-6-86-1", &[4]),
    ("GenuineIntel-6-BE-1", &[5]),
    ("GenuineIntel-6-AF-1", &[6]),
    ("GenuineIntel-6-B6-1", &[6]),
    ("GenuineIntel-6-DD-1", &[8]),
    ("GenuineIntel-6-97-1", &[6, 5]),
    ("GenuineIntel-6-AA-1", &[6, 6]),
    ("GenuineIntel-6-BD-1", &[8, 8]),
    ("GenuineIntel-6-C5-1", &[8, 8, 6]),
    ("GenuineIntel-6-CC-1", &[8, 8]),
    ("GenuineIntel-19-1-0", &[8]),
    ("AuthenticAMD-25-11-1", &[6]),
    ("AuthenticAMD-26-2-1", &[8]),
    ("AuthenticAMD-26-50-1", &[8]),
    ("0x00000000414fd0c1", &[1]),
    ("0x00000000411fd401", &[8]),
    ("0x00000000410fd490", &[5]),
    ("0x00000000410fd493", &[5]),
    ("0x00000000410fd4f0", &[8]),
    ("0x00000000410fd8e0", &[5]),
    ("0x00000000410fd830", &[10]),
    ("0x00000000410fdff0", &[7]),
];

/// The models that have built-in terms and no topdown method.
const MODELS_WITHOUT_TOPDOWN: [&str; 16] = [
    "GenuineIntel-6-57-1",
    "AuthenticAMD-23-1-1",
    "AuthenticAMD-23-31-0",
    "AuthenticAMD-25-1-1",
    "0x00000000410fd050",
    "0x00000000410fd060",
    "0x00000000410fd0b0",
    "0x00000000410fd0d0",
    "0x00000000410fd410",
    "0x00000000410fd440",
    "0x00000000410fd460",
    "0x00000000410fd470",
    "0x00000000410fd480",
    "0x00000000460f0030",
    "0x00000000480fd010",
    "0x000000004e0f0100",
];

const CORE_TYPES: [&str; 3] = ["cpu_core", "cpu_atom", "cpu_lowpower"];

/// The terms of an x86 PMU, wide enough for any vendor's encodings.
const FORMAT: &str = "format event=config:0-7,32-35 umask=config:8-15,40-63 edge=config:18 \
    any=config:21 inv=config:23 cmask=config:24-31 offcore_rsp=config1:0-63 frontend=config1:0-23 \
    rdwrmask=config:16-17 threadmask=config2:0-1 enallcores=config2:2 enallslices=config2:3 \
    sliceid=config2:4-6 ch_mask=config2:8-15 fc_mask=config2:16-18 tid_en=config:19 \
    filter_tid=config1:0-5 filter_rem=config1:32 filter_loc=config1:33 filter_nm=config1:36 \
    filter_not_nm=config1:37 filter_opc0=config1:41-50 filter_opc=config1:52-60";

const PERF_METRICS: &str = "
    event slots event=0,umask=4
    event topdown-retiring event=0,umask=0x80
    event topdown-bad-spec event=0,umask=0x81
    event topdown-fe-bound event=0,umask=0x82
    event topdown-be-bound event=0,umask=0x83
    event topdown-heavy-ops event=0,umask=0x84
    event topdown-br-mispredict event=0,umask=0x85
    event topdown-fetch-lat event=0,umask=0x86
    event topdown-mem-bound event=0,umask=0x87";

const TSX: &str = "
    event cycles-t event=0x3c,cmask=1
    event cycles-ct event=0x3c,cmask=2
    event tx-start event=0xc9,umask=1
    event el-start event=0xc8,umask=1";

const ARM_PMUS: &str = "
    pmu armv8_pmuv3_0 10
    cpus 0-3
    caps/slots 7
    format event=config:0-15
    event stall_slot_frontend event=0x3e
    event stall_slot_backend event=0x3d
    event op_retired event=0x3a
    event op_spec event=0x3b
    pmu nvidia_scf_pmu_0 20
    cpumask 0
    format event=config:0-15
    event cmem_rd_data event=1
    event cmem_wr_total_bytes event=2
    event cmem_rd_outstanding event=3
    event cmem_rd_access event=4
    event remote_socket_rd_data event=5
    event remote_socket_wr_total_bytes event=6
    event cycles event=7
    pmu nvidia_pcie_pmu_0 50
    cpumask 0
    event rd_bytes_loc config=1
    event wr_bytes_loc config=2
    pmu hisi_sccl1_hha0 22
    cpumask 0
    pmu hisi_sccl1_ddrc0 21
    cpumask 0
    event flux_wr config=0
    event flux_rd config=1";

/// A machine with the CPU `cpuid`, and every PMU and sysfs event that a built-in metric reads.
fn host(cpuid: &str, core_types: usize, has_perf_metrics: bool) -> TestHost {
    let mut text = format!("cpuid {cpuid}\npackage 0 1 2 3\n");
    let perf_metrics = if has_perf_metrics { PERF_METRICS } else { "" };

    if cpuid.starts_with("0x") {
        text += ARM_PMUS;
    } else if core_types == 1 {
        text += &format!("pmu cpu 4\n{FORMAT}{TSX}{perf_metrics}");
    } else {
        for (index, name) in CORE_TYPES[..core_types].iter().enumerate() {
            let aliases = if index == 0 { perf_metrics } else { "" };
            let kind = 4 + 4 * index;
            text += &format!("\npmu {name} {kind}\ncpus {index}\n{FORMAT}{TSX}{aliases}");
        }
    }

    text += &format!(
        "
        pmu {{uncore_imc_0,amd_umc_0,amd_df,amd_l3}} 30
        cpumask 0
        {FORMAT}
        event cas_count_read event=5,umask=0xcf
        event cas_count_write event=5,umask=0xf0
        pmu uncore_{{cha_0,cbox_0,ha_0,upi_0,qpi_0,iio_0,clock,cncu,santa}} 60
        cpumask 0
        {FORMAT}
        pmu {{msr,power,power_core}} 40
        format event=config:0-7"
    );
    let names = "tsc aperf mperf smi energy-pkg energy-ram energy-cores energy-core energy-psys";
    for (number, name) in names.split(' ').enumerate() {
        text += &format!("\nevent {name} event={number}");
    }

    let files = FakeMachine::described(&text);
    files.write("proc/sys/kernel/task_delayacct", "1");
    TestHost::new(files)
}

/// Whether the model's big cores have the `PERF_METRICS` register.
fn has_perf_metrics(cpuid: &str) -> bool {
    let models = "6-7E 6-6A 6-8C 6-A7 6-8F 6-CF 6-AD 6-97 6-AA 6-BD 6-C5 6-CC 19-1";
    models
        .split(' ')
        .any(|model| cpuid.starts_with(&format!("GenuineIntel-{model}-")))
}

/// Each model as it is on bare metal and, if that differs, in a guest.
fn topdown_hosts() -> Vec<(TestHost, &'static [u32])> {
    let mut hosts = Vec::new();
    for (cpuid, widths) in MODELS {
        hosts.push((host(cpuid, widths.len(), has_perf_metrics(cpuid)), widths));
        if has_perf_metrics(cpuid) && cpuid.starts_with("GenuineIntel-6-") {
            hosts.push((host(cpuid, widths.len(), false), widths));
        }
    }
    hosts
}

#[test]
fn every_built_in_metric_compiles_on_every_model_that_has_it() {
    let mut hosts: Vec<TestHost> = topdown_hosts().into_iter().map(|(host, _)| host).collect();
    hosts.extend(MODELS_WITHOUT_TOPDOWN.map(|cpuid| host(cpuid, 1, false)));

    let mut failures = Vec::new();
    for host in hosts {
        let resolver = host.resolver();
        let mut compiler = Compiler::new(&resolver, MetricTarget::default()).unwrap();

        for metric in compiler.catalog.all() {
            let is_optional = compiler.catalog.is_optional(&metric);

            for variant in compiler.variants(&metric, "").unwrap() {
                let context = format!("{} {:?} {}", host.files.cpuid, variant.core, metric.name);
                if let Err(error) = compiler.formula(&metric, &variant) {
                    if is_optional {
                        continue;
                    }
                    failures.push(format!("{context}: {}", error.message()));
                } else if metric.threshold.is_some() {
                    assert!(compiler.threshold(&metric, &variant).is_some(), "{context}");
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The counts of 1,000 cycles in which 40% of the slots retire and 10% are thrown away, and the
/// front and back end stall 20% and 30%. Each event that only corrects those counts 5.
struct Workload<'a> {
    operands: &'a [ResolvedSpec],
    width: f64,
    /// Neoverse N2 before r0p3 counts a front-end stall too many in each cycle.
    has_n2_erratum: bool,
}

impl Inputs for Workload<'_> {
    fn count(&self, input: usize) -> f64 {
        let name = self.operands[input].name.to_lowercase();
        let slots = 1000.0 * self.width;
        let is = |names: &str| names.split_whitespace().any(|known| known == name);

        if is("cycles") {
            1000.0
        } else if is("topdown.slots_p") {
            slots
        } else if is("stall_slot_frontend") && self.has_n2_erratum {
            0.2 * slots + 1000.0
        } else if is(
            "topdown-fe-bound idq_uops_not_delivered.core idq_bubbles.core
                topdown_fe_bound.all topdown_fe_bound.all_p stall_slot_frontend stall_frontend
                de_no_dispatch_per_slot.no_ops_from_frontend",
        ) {
            0.2 * slots
        } else if is(
            "topdown-be-bound topdown.backend_bound_slots topdown_be_bound.all
                topdown_be_bound.all_p stall_slot_backend stall_backend
                de_no_dispatch_per_slot.backend_stalls",
        ) {
            0.3 * slots
        } else if is(
            "topdown-retiring uops_retired.retire_slots uops_retired.slots instructions
                topdown_retiring.all topdown_retiring.all_p op_retired ex_ret_ops",
        ) {
            0.4 * slots
        } else if is("uops_issued.any op_spec inst_spec de_src_op_disp.all") {
            0.5 * slots
        } else if is("topdown-bad-spec topdown_bad_speculation.all_p") {
            0.1 * slots
        } else if is("de_no_dispatch_per_slot.smt_contention") {
            0.0
        } else {
            5.0
        }
    }

    fn elapsed(&self) -> f64 {
        1.0
    }

    fn sources(&self, _: usize) -> f64 {
        1.0
    }

    fn summed(&self, _: usize) -> f64 {
        1.0
    }

    fn enabled(&self, _: usize) -> f64 {
        1e9
    }
}

#[test]
fn level_1_adds_up_to_all_slots_on_every_core() {
    for (host, widths) in topdown_hosts() {
        let cpuid = &host.files.cpuid;
        let Formulas { list, operands, .. } = host.compile("TopdownL1").unwrap();

        for (core, &width) in CORE_TYPES.iter().zip(widths) {
            let workload = Workload {
                operands: &operands,
                width: width.into(),
                has_n2_erratum: cpuid.ends_with("d490"),
            };
            let is_on_core =
                |formula: &&Formula| formula.core.as_ref().is_none_or(|own| own == core);

            let mut total = 0.0;
            for formula in list.iter().filter(is_on_core) {
                let share = formula.program.evaluate(&workload, &mut Vec::new());
                let wanted = match formula.name.as_str() {
                    "retiring" => 0.4,
                    "bad_speculation" => 0.1,
                    "frontend_bound" => 0.2,
                    "backend_bound" => 0.3,
                    _ => 0.0,
                };
                let name = &formula.name;
                assert!(
                    (share - wanted).abs() < 0.021,
                    "{cpuid} {core} {name} {share}"
                );
                total += share;
            }
            assert!((total - 1.0).abs() < 1e-9, "{cpuid} {core}: {total}");
        }
    }
}

#[test]
fn every_model_has_ipc_miss_rates_and_memory_bandwidth() {
    let models = MODELS.map(|(cpuid, widths)| (cpuid, widths.len()));
    let others = MODELS_WITHOUT_TOPDOWN.map(|cpuid| (cpuid, 1));

    for (cpuid, core_types) in models.into_iter().chain(others) {
        let host = host(cpuid, core_types, has_perf_metrics(cpuid));
        let words = "ipc,branch_mispredict_ratio,l1d_miss_ratio,memory_bandwidth_total";
        assert_eq!(host.names(words).len(), 3 * core_types + 1, "{cpuid}");
    }
}

#[test]
fn read_bandwidth_takes_both_sub_channels_or_names_the_total() {
    let events = |cpuid| -> Result<Vec<String>> {
        let formulas = host(cpuid, 1, false).compile("memory_bandwidth_read")?;
        let names = formulas.operands.into_iter().map(|spec| spec.name);
        Ok(names.collect())
    };

    assert_eq!(
        events("GenuineIntel-6-AD-1").unwrap(),
        ["UNC_M_CAS_COUNT_SCH0.RD", "UNC_M_CAS_COUNT_SCH1.RD"]
    );
    assert_eq!(events("AuthenticAMD-26-2-1").unwrap(), ["umc_cas_cmd.rd"]);
    assert_eq!(events("0x00000000410fd4f0").unwrap(), ["cmem_rd_data"]);

    let error = events("AuthenticAMD-23-31-0").unwrap_err();
    assert!(error.to_string().contains("-M memory_bandwidth_total"));
}

#[test]
fn every_server_has_the_groups_that_its_hardware_can_give() {
    const ALL: &str = "Interconnect NUMA IO Uncore";
    let xeons = "3E-1 3F-1 4F-1 55-4 55-7 6A-1 8F-1 CF-1 AD-1 AF-1 DD-1".split(' ');
    let xeons = xeons.map(|model| (format!("GenuineIntel-6-{model}"), ALL));
    let others = [
        ("AuthenticAMD-23-31-0", "Interconnect NUMA"),
        ("AuthenticAMD-25-1-1", "Interconnect NUMA"),
        ("AuthenticAMD-25-11-1", ALL),
        ("AuthenticAMD-26-2-1", ALL),
        ("0x00000000410fd4f0", ALL),
        ("0x00000000480fd010", "NUMA"),
    ];

    for (cpuid, groups) in xeons.chain(others.map(|(cpuid, groups)| (cpuid.to_owned(), groups))) {
        let host = host(&cpuid, 1, false);
        for group in groups.split(' ') {
            let formulas = host.compile(group).unwrap();
            assert_eq!(formulas.notes, [], "{cpuid} {group}");
        }
    }
}

#[test]
fn amds_fabric_has_a_metric_for_each_link_that_it_has() {
    let links = |cpuid| {
        let names = host(cpuid, 1, false).names("Interconnect").into_iter();
        names.filter(|name| !name.starts_with("link_")).count()
    };

    assert_eq!(links("AuthenticAMD-25-1-1"), 4);
    assert_eq!(links("AuthenticAMD-25-11-1"), 8);
    assert_eq!(links("AuthenticAMD-26-2-1"), 2 * 6);
}

#[test]
fn an_arm_chips_metrics_go_by_the_pmus_that_it_has() {
    let tegra = "cpuid 0x000000004e0f0100
        package 0
        pmu nvidia_pcie_pmu_0_rc_{0..1} 20
        cpumask 0
        event rd_bytes config=3
        event wr_bytes config=4
        pmu nvidia_ucf_pmu_0 30
        cpumask 0
        event mem_bytes_rd config=5
        event mem_bytes_wr config=6
        event cycles config=7";
    let tegra = TestHost::new(FakeMachine::described(tegra));
    assert_eq!(tegra.names("memory_bandwidth_total,IO,Uncore").len(), 4);

    let yitian = TestHost::new(FakeMachine::named("yitian"));
    let words = "memory_bandwidth_read,io_bandwidth_read,uncore_frequency";
    assert_eq!(yitian.names(words).len(), 3);

    let board = TestHost::new(FakeMachine::named("little"));
    let error = board.compile("memory_bandwidth_read").err().unwrap();
    assert!(error.message().contains("lacks the PMU"), "{error}");
}
