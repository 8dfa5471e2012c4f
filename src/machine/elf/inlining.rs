//! Which functions the compiler has inlined, from the DWARF of a file that was built with `-g`.
//!
//! An inlined call passes no probe. The symbols do not show it, as the function may keep its own
//! copy for other callers.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::io::Read;

use gimli::{
    AttributeValue, DebuggingInformationEntry, DwarfSections, EndianSlice, RunTimeEndian,
    SectionId, UnitOffset,
};
use object::{CompressionFormat, Object, ObjectSection};

use super::file::Elf;
use super::names::{FunctionName, Mangling};
use super::symbols::SourceFunction;

/// The sections that units and their names need. The others are large.
const SECTIONS: [SectionId; 7] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];
/// How many references may lead from an inlined call to its function's name.
const MAX_REFERENCES: usize = 8;

type DwarfBytes<'a> = EndianSlice<'a, RunTimeEndian>;
/// A line and a column.
type SourcePosition = (Option<u64>, Option<u64>);

/// The functions of which some call was inlined.
#[derive(Default)]
pub(super) struct InlinedFunctions {
    pub names: Vec<FunctionName>,
    signatures: HashSet<String>,
}

impl InlinedFunctions {
    /// None are known of a file whose DWARF is absent, split off or damaged.
    pub fn read(elf: &Elf) -> Self {
        let mut inlined = Self::default();
        for symbol in inlined_symbols(elf).unwrap_or_default() {
            let name = FunctionName::of_symbol(&symbol);
            if inlined.signatures.insert(name.signature.clone()) {
                inlined.names.push(name);
            }
        }
        inlined
    }

    pub fn contains(&self, function: &SourceFunction) -> bool {
        // GCC gives a static C++ function no `DW_AT_linkage_name`.
        let name = &function.name;
        let may_be_unmangled = name.mangling == Mangling::Cpp && function.is_local;

        self.signatures.contains(&name.signature)
            || (may_be_unmangled && self.signatures.contains(name.last_part()))
    }
}

fn inlined_symbols(elf: &Elf) -> gimli::Result<Vec<String>> {
    let sections =
        DwarfSections::load(|id| Ok::<_, gimli::Error>(section_data(elf, id).unwrap_or_default()))?;
    let endian = if elf.is_little_endian() {
        RunTimeEndian::Little
    } else {
        RunTimeEndian::Big
    };
    let dwarf = sections.borrow(|data| EndianSlice::new(data, endian));

    let mut units = Vec::new();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        units.push(dwarf.unit(header)?);
    }

    let mut calls_by_function = HashMap::new();
    for unit in &units {
        add_inlined_calls(unit, &mut calls_by_function)?;
    }

    let mut symbols = Vec::new();
    for (function, only_call) in calls_by_function {
        // When GCC splits a function and then joins it again, it records a call at its declaration.
        let (symbol, declared_at) = describe(&dwarf, &units, function)?;
        if only_call != Some(declared_at) || declared_at.1.is_none() {
            symbols.extend(symbol);
        }
    }
    symbols.sort_unstable();
    Ok(symbols)
}

fn section_data<'a>(elf: &Elf<'a>, id: SectionId) -> Option<Cow<'a, [u8]>> {
    if !SECTIONS.contains(&id) {
        return None;
    }

    let stored = elf.section_by_name(id.name())?.compressed_data().ok()?;
    match stored.format {
        CompressionFormat::None => Some(Cow::Borrowed(stored.data)),
        CompressionFormat::Zlib => {
            let mut data = Vec::new();
            let decoder = flate2::bufread::ZlibDecoder::new(stored.data);
            decoder
                .take(stored.uncompressed_size)
                .read_to_end(&mut data)
                .ok()?;
            Some(Cow::Owned(data))
        }
        _ => None,
    }
}

/// Adds the offset of each function that `unit` inlines, with the position of its calls if they
/// all have the same.
fn add_inlined_calls(
    unit: &gimli::Unit<DwarfBytes>,
    calls_by_function: &mut HashMap<usize, Option<SourcePosition>>,
) -> gimli::Result<()> {
    let mut entries = unit.entries_raw(None)?;

    while !entries.is_empty() {
        let offset = entries.next_offset();
        let Some(abbreviation) = entries.read_abbreviation()? else {
            continue;
        };
        entries.skip_attributes(abbreviation.attributes())?;
        if abbreviation.tag() != gimli::DW_TAG_inlined_subroutine {
            continue;
        }

        let call = unit.entry(offset)?;
        if let Some(function) = reference(unit, &call, gimli::DW_AT_abstract_origin) {
            let here = Some(position(
                &call,
                gimli::DW_AT_call_line,
                gimli::DW_AT_call_column,
            ));
            let only_call = calls_by_function.entry(function).or_insert(here);
            if *only_call != here {
                *only_call = None;
            }
        }
    }
    Ok(())
}

/// The symbol of the function at `offset`, or else its name, and where it is declared.
fn describe(
    dwarf: &gimli::Dwarf<DwarfBytes>,
    units: &[gimli::Unit<DwarfBytes>],
    mut offset: usize,
) -> gimli::Result<(Option<String>, SourcePosition)> {
    let (mut symbol, mut name) = (None, None);
    let mut declared_at = (None, None);

    for _ in 0..MAX_REFERENCES {
        let earlier_units = &units[..units.partition_point(|unit| start_of(unit) <= offset)];
        let Some(unit) = earlier_units.last() else {
            break;
        };
        let entry = unit.entry(UnitOffset(offset - start_of(unit)))?;

        let text = |attribute| {
            let bytes = dwarf.attr_string(unit, entry.attr_value(attribute)?).ok()?;
            Some(String::from_utf8_lossy(bytes.slice()).into_owned())
        };
        symbol = symbol.or_else(|| text(gimli::DW_AT_linkage_name));
        name = name.or_else(|| text(gimli::DW_AT_name));
        let (line, column) = position(&entry, gimli::DW_AT_decl_line, gimli::DW_AT_decl_column);
        declared_at = (declared_at.0.or(line), declared_at.1.or(column));

        let origin = reference(unit, &entry, gimli::DW_AT_abstract_origin);
        match origin.or_else(|| reference(unit, &entry, gimli::DW_AT_specification)) {
            Some(next) => offset = next,
            None => break,
        }
    }
    Ok((symbol.or(name), declared_at))
}

/// Where in `.debug_info` the entry is that `attribute` refers to.
fn reference(
    unit: &gimli::Unit<DwarfBytes>,
    entry: &DebuggingInformationEntry<DwarfBytes>,
    attribute: gimli::DwAt,
) -> Option<usize> {
    match entry.attr_value(attribute)? {
        AttributeValue::UnitRef(offset) => start_of(unit).checked_add(offset.0),
        AttributeValue::DebugInfoRef(offset) => Some(offset.0),
        _ => None,
    }
}

fn position(
    entry: &DebuggingInformationEntry<DwarfBytes>,
    line: gimli::DwAt,
    column: gimli::DwAt,
) -> SourcePosition {
    let number = |attribute| entry.attr_value(attribute)?.udata_value();
    (number(line), number(column))
}

fn start_of(unit: &gimli::Unit<DwarfBytes>) -> usize {
    unit.header.debug_info_offset().map_or(0, |offset| offset.0)
}
