//! The names of functions, of the files that hold them, and of static probes.

use tempfile::TempDir;

use super::*;
use crate::needs;
use crate::support::Run;

/// A directory in which `build` has made programs of the file `name`, which holds `source`.
struct Build(TempDir);

impl Build {
    fn new(name: &str, source: &str, build: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join(name), source).unwrap();
        shell(build).current_dir(&directory).succeeds();
        Self(directory)
    }

    fn evstat<const N: usize>(&self, args: [&str; N]) -> Command {
        let mut command = evstat(args);
        command.current_dir(&self.0);
        command
    }

    /// Each row of `./app` as `NAME VALUE`, with its status unless it is whole.
    fn counts(&self, events: &str) -> Vec<String> {
        let mut command =
            self.evstat(["--format", "jsonl", "--log-fd", "1", "-e", events, "./app"]);
        let records = command.succeeds().stdout;
        let records: Vec<_> = records.lines().flat_map(serde_json::from_str).collect();

        let describe = |record: &serde_json::Value| {
            let name = record["name"].as_str()?.replace("uprobe:./app:", "");
            let text = format!(
                "{name} {} {}",
                record["value"].as_f64()?,
                record["status"].as_str()?
            );
            (record["kind"] == "event").then(|| text.replace(" counted", ""))
        };
        records.iter().filter_map(describe).collect()
    }

    fn refuses(&self, events: &str, cause: &str) -> String {
        self.evstat(["explain", "-e", events, "./app"])
            .is_refused(cause)
            .stderr
    }

    fn listed(&self, operand: &str) -> String {
        self.evstat(["list", "--no-desc", operand])
            .succeeds()
            .stdout
    }
}

const RUST: &str = r#"
    use std::hint::black_box;
    mod parser {
        use super::black_box;
        #[inline(never)] pub fn parse_line(n: u32) { black_box(n + 1); }
        #[inline(never)] pub fn parse_word(n: u32) { black_box(n + 2); }
        #[inline(never)] pub fn keep<T>(value: T) { black_box(value); }
        #[inline(never)] pub fn reset() { black_box(3); }
        #[inline(always)] pub fn peek_byte() { black_box(5); }
    }
    mod lexer { #[inline(never)] pub fn reset() { std::hint::black_box(4); } }
    struct Token(u8);
    impl Drop for Token { #[inline(never)] fn drop(&mut self) { black_box(self.0); } }
    fn main() {
        for n in 0..black_box(7) { parser::parse_line(n); }
        parser::parse_word(black_box(0));
        parser::keep(black_box(1u8));
        parser::keep(black_box("a"));
        parser::reset(); lexer::reset(); parser::peek_byte();
        black_box(Token(1));
    }"#;

#[test]
fn rust_functions_go_by_their_paths_in_both_manglings() {
    needs!(uprobes);

    for mangling in ["", "-Csymbol-mangling-version=v0"] {
        let app = Build::new("app.rs", RUST, &format!("rustc -O -g {mangling} app.rs"));

        let events = "uprobe:./app:parser::parse_line,uprobe:./app:app::parser::keep,\
                      uprobe:./app:Token::drop,uprobe:./app:parser::parse_*";
        assert_eq!(
            app.counts(events),
            [
                "parser::parse_line 7",
                "app::parser::keep 2",
                "Token::drop 1",
                "app::parser::parse_line 7",
                "app::parser::parse_word 1",
            ]
        );

        let message = app.refuses("uprobe:./app:reset", "ambiguous");
        assert!(
            message.contains("app::lexer::reset") && message.contains("app::parser::reset"),
            "{message}"
        );
        app.refuses(
            "uprobe:./app:parser::peek_byte",
            "is inlined wherever it is called",
        );
    }
}

const CPP: &str = r#"
    namespace geo {
    struct Box {
        int side;
        Box(int side) : side(side) {}
        int area() const { return side * side; }
        bool operator<(const Box &other) const { return side < other.side; }
    };
    int add(int a, int b) { return a + b; }
    double add(double a, char *) { return a; }
    void twin_a() {}
    void twin_b() __attribute__((alias("_ZN3geo6twin_aEv")));
    template <class T> T twice(T value) { return value + value; }
    }
    int main() {
        geo::Box box(1);
        geo::twin_a(); geo::twin_b();
        box.area(); box.area(); (void)(box < box);
        for (int i = 0; i < 3; i++) geo::add(i, i);
        geo::add(1.0, nullptr); geo::twice(1); geo::twice(1L); geo::twice(2L);
    }"#;

#[test]
fn cpp_functions_go_by_their_names_and_overloads_by_their_parameters() {
    needs!(uprobes);
    let app = Build::new("app.cc", CPP, "c++ -o app app.cc");

    for (name, rows) in [
        ("geo::Box::Box", &["geo::Box::Box 1"][..]),
        ("area", &["area 2"]),
        ("geo::Box::area() const", &["geo::Box::area() const 2"]),
        ("Box::operator<", &["Box::operator< 1"]),
        ("geo::add(int,int)", &["geo::add(int,int) 3"]),
        ("add(double, char*)", &["add(double, char*) 1"]),
        ("_ZN3geo3addEii", &["_ZN3geo3addEii 3"]),
        (
            "'long geo::twice<long>(long)'",
            &["'long geo::twice<long>(long)' 2"],
        ),
        ("twin_?", &["geo::twin_a+geo::twin_b 2"]),
        ("twic*:u", &["geo::twice<int>:u 1", "geo::twice<long>:u 2"]),
    ] {
        assert_eq!(app.counts(&format!("uprobe:./app:{name}")), rows);
    }

    let message = app.refuses("uprobe:./app:geo::add", "ambiguous");
    assert!(
        message.contains("geo::add(int, int)") && message.contains("geo::add(double, char*)"),
        "{message}"
    );
    app.refuses("uprobe:./app:twin_a", "merged with geo::twin_b");
    app.refuses("uprobe:./app:geo::*/name=x/", "names one row");
}

#[test]
fn every_listed_function_can_be_named_as_it_is_listed() {
    let statics = "echo 'static void same() {} void one() { same(); }' > a.c
        echo 'static void same() {} void two() { same(); }' > b.c";
    let app = Build::new(
        "app.cc",
        CPP,
        &format!("{statics}\ncc -c a.c b.c && c++ -o app app.cc a.o b.o"),
    );

    let listed = app.listed("uprobe:./app");
    let names: Vec<_> = listed
        .lines()
        .map(|line| line.trim_end_matches("[Function calls]").trim())
        .collect();
    assert!(names.contains(&"uprobe:./app:geo::Box::area"), "{listed}");
    app.evstat(["explain", "-e", &names.join(","), "./app"])
        .succeeds();

    assert_eq!(
        app.refuses("uprobe:./app:same", "ambiguous")
            .matches(", which is same")
            .count(),
        2
    );
    assert_eq!(app.listed("uprobe:./app:twice").lines().count(), 2);
    app.refuses("uprobe:./app:0x1", "no function");
}

#[test]
fn inlined_calls_are_marked_and_a_stripped_file_says_so() {
    needs!(uprobes);
    let source = r#"volatile int sink;
        void both(void) { sink++; }
        static void gone(void) { sink--; }
        __attribute__((noinline)) void kept(void) { sink = 2; }
        void (*volatile pointer)(void) = both;
        int main() { both(); pointer(); gone(); kept(); }"#;
    let build = "cc -O2 -g -gz -o app app.c && cc -O2 -o plain app.c && strip -o bare plain";
    let app = Build::new("app.c", source, build);

    assert_eq!(
        app.counts("uprobe:./app:both,uprobe:./app:kept"),
        ["both 1 partial", "kept 1"]
    );
    app.refuses("uprobe:./app:gone", "is inlined wherever it is called");
    app.refuses("uprobe:./plain:gone", "if the compiler has inlined it");
    app.refuses("uprobe:./bare:kept", "is stripped");
}

#[test]
fn a_library_is_the_one_that_the_program_loads() {
    needs!(uprobes);
    let source = "#include <stdlib.h>\nvoid own(void); int main() { own(); own(); srand48(1); }";
    let build = "mkdir lib other
        echo 'void own(void) {}' | cc -xc - -shared -fPIC -Wl,-soname,libown.so.1 -o lib/libown.so.1
        cp lib/libown.so.1 lib/libown.so.2 && cp lib/libown.so.1 other
        cc -o app app.c lib/libown.so.1 -Wl,--enable-new-dtags,-rpath,'$ORIGIN/lib'";
    let app = Build::new("app.c", source, build);

    let events = "uprobe:libown:own,uprobe:libc:srand48,uprobe:libc.so.6:srand48";
    for library_path in ["", "other"] {
        let mut command = app.evstat(["-x,", "-e", events, "./app"]);
        let finished = command.env("LD_LIBRARY_PATH", library_path).succeeds();

        assert_eq!(finished.column(0), ["2", "1", "1"]);
    }
    app.refuses(
        "uprobe:libnothing:f",
        "no file, program or library is called `libnothing`",
    );
}

/// `PROBE` writes the note of `<sys/sdt.h>`. The program reaches `request__done` at two sites, in
/// itself and in a child, but only while its semaphore is up.
const STATIC_PROBES: &str = r#"
    #include <stdio.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #define PROBE(name, semaphore) __asm__ volatile("1: nop\n" \
        ".pushsection .note.stapsdt,\"\",\"note\"\n.balign 4\n.4byte 8, 3f-2f, 3\n.asciz \"stapsdt\"\n" \
        "2: .8byte 1b, 0, " semaphore "\n.asciz \"shop\", \"" name "\", \"\"\n3: .balign 4\n.popsection")
    volatile unsigned short wanted __attribute__((section(".probes")));
    int main(int argc, char **argv) {
        if (argc > 1) { puts("on"); fflush(stdout); getchar(); }
        PROBE("start", "0");
        for (int i = 0; i < 5; i++) if (wanted) PROBE("request__done", "wanted");
        if (fork() == 0) { if (wanted) PROBE("request__done", "wanted"); _exit(0); }
        wait(NULL);
    }"#;

#[test]
fn a_static_probe_counts_at_all_its_sites_with_its_semaphore() {
    needs!(uprobes);
    let app = Build::new("app.c", STATIC_PROBES, "cc -s -o app app.c");

    assert_eq!(
        app.counts("sdt:./app:shop:request-done"),
        ["sdt:./app:shop:request-done 6"]
    );
    assert_eq!(
        app.counts("sdt:./app:*:*"),
        ["sdt:./app:shop:request__done 6", "sdt:./app:shop:start 1"]
    );

    assert_eq!(app.listed("sdt:./app").lines().count(), 2);
    app.refuses("sdt:./app:shop:strat", "did you mean shop:start?");
    app.refuses("sdt:./app:start", "PROVIDER:NAME");
    app.refuses(&format!("sdt:{}:a:b", *WORK), "has no static probes");
}

#[test]
fn a_running_program_is_found_by_its_name_even_if_its_file_is_deleted() {
    needs!(uprobes);
    let app = Build::new("app.c", STATIC_PROBES, "cc -o shop app.c");
    let program = app.0.path().join("shop");
    let mut target = Running::start(Command::new(&program).arg("wait"));
    target.says("on");
    std::fs::remove_file(program).unwrap();

    let options = format!("-x, -e sdt:shop:shop:request__done -p {}", target.id());
    let live = counting(options.split(' '));
    target.proceed();
    target.finish();

    assert_eq!(live.finish().column(0), ["6"]);
}

#[test]
fn merged_functions_are_refused_by_any_name_and_aliases_are_not() {
    needs!(uprobes);
    let source = r#"
        #define ALSO(name, symbol, target) void name(void) __asm__(symbol) __attribute__((alias(target)))
        void open_file(void) {}
        ALSO(alias, "__open_file", "open_file");
        void exported(void) {}
        ALSO(private, "_ZN3app7private17h0123456789abcdefE", "exported");
        int main(void) { open_file(); alias(); exported(); private(); private(); }"#;
    let app = Build::new("app.c", source, "cc -o app app.c");

    assert_eq!(app.counts("uprobe:./app:open_file"), ["open_file 2"]);
    for name in ["exported", "private", "_ZN3app7private17h0123456789abcdefE"] {
        app.refuses(&format!("uprobe:./app:{name}"), "was merged with");
    }
    assert_eq!(
        app.counts("uprobe:./app:_ZN3app7private17h0123456789abcdefE*"),
        ["app::private+exported 3"]
    );
}
