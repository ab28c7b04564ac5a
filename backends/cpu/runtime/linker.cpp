#include "backends/cpu/runtime/linker.h"

#if __has_include(<elf.h>)

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>

#include <cstring>
#include <map>

#include "src/ir/arithmetic.h"
#include "src/support/errors.h"

namespace tilec::cpu {
namespace {

constexpr size_t kPageBytes = 4096;
/// Under Clang's UBSan, a call reads the bytes before the function, so they must be mapped.
constexpr size_t kLeadBytes = 8;

/// Each symbol has one, after the sections: an entry of both the procedure linkage table and the global offset table.
struct Slot {
  uint8_t jump_to_address[8] = {0xFF, 0x25, 2, 0, 0, 0, 0xCC, 0xCC};
  uintptr_t address = 0;
};

template <class Record>
std::vector<Record> read_records(std::string_view object, size_t offset, size_t bytes) {
  if (offset > object.size() || bytes > object.size() - offset)
    throw internal_error("the kernel's object is cut short");
  std::vector<Record> records(bytes / sizeof(Record));
  if (!records.empty()) std::memcpy(records.data(), object.data() + offset, records.size() * sizeof(Record));
  return records;
}

class Image final : public LinkedCode {
 public:
  /// Whether it worked.
  bool link(std::string_view object) {
    const Elf64_Ehdr header = read_records<Elf64_Ehdr>(object, 0, sizeof(Elf64_Ehdr)).front();
    if (header.e_type != ET_REL || header.e_machine != EM_X86_64) return false;
    object_ = object;
    sections_ = read_records<Elf64_Shdr>(object, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    const auto table = std::ranges::find(sections_, SHT_SYMTAB, &Elf64_Shdr::sh_type);
    if (table == sections_.end() || !map_sections(table->sh_size / sizeof(Elf64_Sym)) || !resolve(*table)) return false;
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_RELA || !is_loaded(sections_.at(section.sh_info))) continue;
      for (const Elf64_Rela& relocation : contents<Elf64_Rela>(section)) {
        if (!relocate(sections_[section.sh_info], relocation)) return false;
      }
    }
    return mprotect(memory_.get(), bytes_, PROT_READ | PROT_EXEC) == 0;
  }

  uintptr_t address_of(const std::string& symbol) const override {
    const auto found = defined_.find(symbol);
    if (found == defined_.end()) throw internal_error("the kernel's object lacks '{}'", symbol);
    return found->second;
  }

 private:
  static bool is_loaded(const Elf64_Shdr& section) { return (section.sh_flags & SHF_ALLOC) != 0; }

  template <class Record>
  std::vector<Record> contents(const Elf64_Shdr& section) const {
    return read_records<Record>(object_, section.sh_offset, section.sh_size);
  }

  uintptr_t start_of(const Elf64_Shdr& section) const {
    return reinterpret_cast<uintptr_t>(memory_.get()) + section.sh_addr;
  }

  /// Keeps each section's place in the image in its `sh_addr`.
  bool map_sections(size_t symbols) {
    for (Elf64_Shdr& section : sections_) {
      if (!is_loaded(section)) continue;
      if ((section.sh_flags & SHF_WRITE) != 0 || section.sh_addralign > kPageBytes) return false;
      const int64_t alignment = std::max<int64_t>(section.sh_addralign, 1);
      section.sh_addr = ceil_divide(bytes_, alignment) * alignment;
      bytes_ = section.sh_addr + section.sh_size;
    }
    const size_t first_slot = ceil_divide(bytes_, sizeof(Slot)) * sizeof(Slot);
    bytes_ = first_slot + symbols * sizeof(Slot);
    void* memory = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return false;
    memory_.reset(static_cast<char*>(memory), [bytes = bytes_](char* mapped) { munmap(mapped, bytes); });
    slots_ = {reinterpret_cast<Slot*>(memory_.get() + first_slot), symbols};
    for (const Elf64_Shdr& section : sections_) {
      if (is_loaded(section)) std::ranges::copy(contents<char>(section), memory_.get() + section.sh_addr);
    }
    return true;
  }

  bool resolve(const Elf64_Shdr& table) {
    std::vector<char> names = contents<char>(sections_.at(table.sh_link));
    names.push_back('\0');
    const std::vector<Elf64_Sym> symbols = contents<Elf64_Sym>(table);
    for (size_t n = 1; n < symbols.size(); ++n) {
      const Elf64_Sym& symbol = symbols[n];
      const char* name = &names.at(symbol.st_name);
      if (symbol.st_shndx == SHN_UNDEF) {
        slots_[n] = {.address = reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, name))};
        if (slots_[n].address == 0) return false;
      } else if (symbol.st_shndx < sections_.size() && is_loaded(sections_[symbol.st_shndx])) {
        slots_[n] = {.address = start_of(sections_[symbol.st_shndx]) + symbol.st_value};
        defined_[name] = slots_[n].address;
      }
    }
    return true;
  }

  bool relocate(const Elf64_Shdr& section, const Elf64_Rela& relocation) const {
    const size_t symbol = ELF64_R_SYM(relocation.r_info);
    if (symbol >= slots_.size() || slots_[symbol].address == 0 ||
        relocation.r_offset + sizeof(int32_t) > section.sh_size)
      return false;
    uintptr_t target = slots_[symbol].address;
    switch (ELF64_R_TYPE(relocation.r_info)) {
      case R_X86_64_PC32: break;
      case R_X86_64_PLT32: target = reinterpret_cast<uintptr_t>(&slots_[symbol]); break;
      case R_X86_64_GOTPCREL:
      case R_X86_64_GOTPCRELX:
      case R_X86_64_REX_GOTPCRELX: target = reinterpret_cast<uintptr_t>(&slots_[symbol].address); break;
      default: return false;
    }
    const auto distance = static_cast<int64_t>(target + relocation.r_addend - start_of(section) - relocation.r_offset);
    const auto near = static_cast<int32_t>(distance);
    std::memcpy(memory_.get() + section.sh_addr + relocation.r_offset, &near, sizeof near);
    return near == distance;
  }

  std::string_view object_;  ///< only while it is linked
  std::vector<Elf64_Shdr> sections_;
  std::shared_ptr<char> memory_;
  size_t bytes_ = kLeadBytes;
  std::span<Slot> slots_;
  std::map<std::string, uintptr_t> defined_;
};

}  // namespace

std::unique_ptr<LinkedCode> link_directly(std::string_view object) {
  auto image = std::make_unique<Image>();
  return image->link(object) ? std::move(image) : nullptr;
}

}  // namespace tilec::cpu

#else

std::unique_ptr<tilec::cpu::LinkedCode> tilec::cpu::link_directly(std::string_view /*object*/) { return nullptr; }

#endif
