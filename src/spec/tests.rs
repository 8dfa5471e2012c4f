use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

fn event(text: &str) -> EventSpec<'_> {
    parse_event(text).unwrap()
}

#[test]
fn heads_are_told_apart_by_syntax() {
    let write = Some(BreakpointAccess {
        read: false,
        write: true,
        execute: false,
    });

    for (text, head) in [
        ("cycles:uk", Head::Name("cycles")),
        ("imc_[01]/x/", Head::Name("imc_[01]")),
        (
            "sched:sched_*:u",
            Head::Tracepoint {
                system: "sched",
                event: "sched_*",
            },
        ),
        (
            "4:0x1a8",
            Head::Numeric {
                kind: 4,
                config: 0x1a8,
            },
        ),
        (
            "mem:0x10/8:w/name=x/u",
            Head::Breakpoint {
                address: 16,
                length: Some(8),
                access: write,
            },
        ),
        (
            "mem:16:u",
            Head::Breakpoint {
                address: 16,
                length: None,
                access: None,
            },
        ),
        (
            "uprobe:/lib/libc.so.6:malloc/name=m/",
            Head::Function {
                path: "/lib/libc.so.6",
                symbol: "malloc",
            },
        ),
    ] {
        assert_eq!(event(text).head, head);
    }
}

#[test]
fn quoted_values_may_hold_separators() {
    let terms = [
        Term {
            key: "name",
            value: Some("a,b=c/"),
        },
        Term {
            key: "inv",
            value: None,
        },
    ];
    assert_eq!(event("cpu/ name = 'a,b=c/' , inv /k").term_list(), terms);
}

#[test]
fn a_groups_modifiers_are_added_to_those_of_each_member() {
    let items = parse("{cycles:kp,cs}:upD").unwrap();
    let [Item::Group { members, modifiers }] = &items[..] else {
        panic!("{items:?}")
    };

    let first = members[0].modifiers;
    assert!(first.user && first.kernel && !first.pinned && modifiers.pinned);
    assert_eq!((first.precision, members[0].text), (2, "cycles:kp"));
}

#[test]
fn bad_specs_name_the_cause() {
    let braces = "{".repeat(20_000);
    for (text, cause) in [
        ("", "expected an event"),
        ("cs,,faults", "expected an event"),
        ("{cs,faults", "close the group"),
        ("{cs,}", "expected an event"),
        (&braces, "do not nest"),
        ("cs faults", "expected `,`"),
        ("cs%^", "expected `,`"),
        ("cpu/event=1,/", "expected a term"),
        ("cpu/event=/", "expected a value"),
        ("cpu/event=1", "close the terms"),
        ("cpu//q", "unknown modifier `q`"),
        ("cs:uu", "given twice"),
        ("{cs:pp}:pp", "highest precision"),
        ("cs:W", "in no group"),
        ("uretprobe:/bin/sh:main", "write uprobe:PATH:SYMBOL"),
        ("skl::INST_RETIRED:ANY_P", "libpfm"),
        ("mem:0x10000000000000000", "at most 64 bits"),
    ] {
        assert!(
            parse(text).unwrap_err().message().contains(cause),
            "{cause}"
        );
    }
}

#[test]
fn events_come_back_as_typed_whatever_the_spacing() {
    let one = "[a-l][a-z_.-]{0,6}(:u|:kp|/([a-z]{1,4}(=[0-9a-z]{1,3})?,)?inv/[uk]?)?";
    seeded(
        (prop::collection::vec(one, 1..6), "[ \t\r\n]{0,2}"),
        |(events, space)| {
            let typed = format!("{space}{}{space}", events.join(&format!("{space},{space}")));
            let items = parse(&typed).unwrap();

            let expected: Vec<_> = events.iter().map(|text| Item::Event(event(text))).collect();
            assert_eq!(items, expected);
        },
    );
}

#[test]
fn any_text_parses_or_gets_a_caret() {
    seeded(
        "(mem:|uprobe:|sdt:|[a-z0-9{}<>()/,:='* é]){0,12}",
        |text| match parse(&text) {
            Ok(items) => assert!(!items.is_empty()),
            Err(error) => assert!(error.to_string().contains('^')),
        },
    );
}

#[test]
fn a_symbol_is_taken_as_nm_prints_it() {
    for symbol in [
        "malloc@@GLIBC_2.2.5",
        "f.constprop.0",
        "main.(*T).Run",
        "github.com/a/b-c.(*T).Run-fm",
        "main.Map[go.shape.int,net/http.Header]",
        "std::mem::drop<T>",
        "<app::A<u8, u16> as core::fmt::Debug>::fmt",
        "app::main::{{closure}}",
        "ns::f(void (*)(int), char) const",
        "Box::operator<<",
    ] {
        for tail in ["", ":u", "/name=a.b/", "/inherit/u"] {
            let text = format!("{{uprobe:./a:{symbol}{tail},cs}}");
            let items = parse(&text).unwrap();
            let [Item::Group { members, .. }] = &items[..] else {
                panic!("{items:?}")
            };

            let path = "./a";
            assert_eq!(members[0].head, Head::Function { path, symbol });
            assert_eq!(members.len(), 2);
        }
    }
}
