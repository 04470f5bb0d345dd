/* What the instruction that has faulted does to memory. A fault gives only one byte's address, so
 * the common forms of x86-64 are decoded. Any other counts as touching that byte alone. */

#include <dlfcn.h>
#include <unwind.h>

#include "blocks.h"

#ifdef __x86_64__

#define TRAP_FLAG 0x100
#define DIRECTION_FLAG 0x400
#define FAULT_WAS_WRITE 2
#define WITHIN(low, high) (opcode >= (low) && opcode <= (high))

enum prefix { NO_PREFIX, PREFIX_66, PREFIX_F3, PREFIX_F2 };
enum { REX_B = 1, REX_X = 2, REX_W = 8 };

struct instruction {
    enum prefix prefix;
    bool is_short, is_vex, is_evex;
    unsigned rex, map, opcode, vector;
    const uint8_t *rest;
};

static struct instruction decode(const ucontext_t *context) {
    const uint8_t *at = (const uint8_t *)context->uc_mcontext.gregs[REG_RIP];
    struct instruction it = {.vector = 16};
    for (;; at++) {
        if (*at == 0x66)
            it.is_short = true, it.prefix = it.prefix ?: PREFIX_66;
        else if (*at == 0xF2 || *at == 0xF3)
            it.prefix = *at == 0xF3 ? PREFIX_F3 : PREFIX_F2;
        else if (*at != 0xF0 && *at != 0x2E && *at != 0x3E)
            break;
    }
    if (*at >> 4 == 4) it.rex = *at++ & 15;
    if (*at == 0xC5) {
        it.is_vex = true, it.map = 1, it.prefix = at[1] & 3, it.vector <<= at[1] >> 2 & 1;
        at += 2;
    } else if (*at == 0xC4 || *at == 0x62) {
        it.is_vex = true, it.is_evex = *at == 0x62;
        it.rex = (~at[1] >> 5 & 3) | (at[2] >> 7) * REX_W;
        it.map = at[1] & (it.is_evex ? 15 : 31), it.prefix = at[2] & 3;
        it.vector <<= it.is_evex ? at[3] >> 5 & 3 : at[2] >> 2 & 1;
        if (it.is_evex && at[3] & 0x17) it.map = 31; /* it has a mask, or broadcasts */
        at += it.is_evex ? 4 : 3;
    } else if (*at == 0x0F) {
        it.map = *++at == 0x38 ? 2 : *at == 0x3A ? 3 : 1;
        at += it.map > 1;
    }
    it.opcode = *at;
    it.rest = at + 1;
    return it;
}

static size_t operand_size(const struct instruction *it) {
    return it->rex & REX_W ? 8 : it->is_short ? 2 : 4;
}

static size_t plain_width(const struct instruction *it) {
    unsigned opcode = it->opcode;
    if (opcode == 0x63) return 4;
    bool is_known = (opcode < 0x40 && (opcode & 7) < 4) || opcode == 0x69 || opcode == 0x6B ||
                    WITHIN(0x80, 0x8B) || WITHIN(0xC0, 0xC1) || WITHIN(0xC6, 0xC7) ||
                    WITHIN(0xD0, 0xD3) || WITHIN(0xF6, 0xF7) || WITHIN(0xFE, 0xFF);
    return !is_known ? 0 : opcode & 1 ? operand_size(it) : 1;
}

static size_t escaped_width(const struct instruction *it) {
    unsigned opcode = it->opcode;
    size_t scalar = it->prefix == PREFIX_F3 ? 4 : it->prefix == PREFIX_F2 ? 8 : 0;
    size_t word = it->rex & REX_W ? 8 : 4;
    switch (opcode) {
    case 0x10: case 0x11: case 0x28: case 0x29: case 0x2B: case 0x51: case 0x54 ... 0x59:
    case 0x5C ... 0x5F: case 0xC2: case 0xC6:
        return scalar ?: it->vector;
    case 0x12: case 0x13: case 0x16: case 0x17: case 0xD6:
        return scalar ? 0 : 8;
    case 0x2A:
        return scalar ? word : 0;
    case 0x2C: case 0x2D:
        return scalar;
    case 0x2E: case 0x2F:
        return it->prefix == PREFIX_66 ? 8 : 4;
    case 0x5A:
        return scalar ?: it->prefix ? it->vector : it->vector / 2;
    case 0x5B:
        return it->vector;
    case 0x6E: case 0x7E:
        return scalar ? 8 : word;
    case 0x63 ... 0x67: case 0x6B: case 0x6F: case 0x70: case 0x74 ... 0x76: case 0x7F: case 0xD4:
    case 0xD5: case 0xD8 ... 0xE0: case 0xE7 ... 0xF0: case 0xF4 ... 0xF6: case 0xF8 ... 0xFE:
        return it->prefix ? it->vector : 0;
    case 0xB7: case 0xBF:
        return 2;
    case 0x40 ... 0x4F: case 0xAF: case 0xB1: case 0xB8: case 0xC1: case 0xC3:
        return operand_size(it);
    }
    return 0;
}

static size_t width_of(const struct instruction *it) {
    unsigned opcode = it->opcode;
    if (it->map < 2) return it->map ? escaped_width(it) : plain_width(it);
    if (it->map != 2 || it->prefix != PREFIX_66) return 0;
    if (opcode == 0x2A || WITHIN(0x37, 0x40)) return it->vector;
    if (!it->is_vex) return 0;
    if (opcode == 0x18 || opcode == 0x58) return 4;
    if (opcode == 0x19 || opcode == 0x59) return 8;
    if (!WITHIN(0x98, 0xBF) || !(opcode & 8)) return 0;
    return opcode & 1 ? (it->rex & REX_W ? 8 : 4) : it->vector; /* a fused multiply and add */
}

static uintptr_t operand_address(const struct instruction *it, const greg_t *values, size_t width) {
    static const int names[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15};
    const uint8_t *at = it->rest;
    unsigned mode = *at >> 6, base = *at++ & 7;
    uintptr_t address = 0;
    if (base == 4) {
        unsigned index = (*at >> 3 & 7) | (it->rex & REX_X ? 8 : 0);
        if (index != 4) address = (uintptr_t)values[names[index]] << (*at >> 6);
        base = *at++ & 7;
    }
    int32_t offset = mode == 1 ? (int8_t)*at * (it->is_evex ? (int)width : 1) : 0;
    bool has_base = mode || base != 5;
    if (mode == 2 || !has_base) memcpy(&offset, at, sizeof offset);
    if (has_base) address += (uintptr_t)values[names[base | (it->rex & REX_B ? 8 : 0)]];
    return address + (uintptr_t)offset;
}

struct access access_of(const ucontext_t *context, char *address) {
    const greg_t *values = context->uc_mcontext.gregs;
    enum verb verb = values[REG_ERR] & FAULT_WAS_WRITE ? VERB_WRITES : VERB_READS;
    struct instruction it = decode(context);
    size_t width = width_of(&it);
    /* An access that starts on an open page faults further on. */
    size_t skipped = width ? (uintptr_t)address - operand_address(&it, values, width) : 0;
    return (struct access){address, skipped < width ? width - skipped : 1, verb};
}

/* The C library's functions for strings load whole vectors, beyond what they are asked for and
 * even before it. So of their reads only the first byte counts, and only if it is an argument. */
bool reads_ahead(const ucontext_t *context, struct access *access) {
    static const char *const names[] = {
        "memcmp",  "__memcmpeq", "memchr",    "memrchr",    "rawmemchr",   "strlen",  "strnlen",
        "strchr",  "strchrnul",  "strrchr",   "strcmp",     "strncmp",     "strcpy",  "stpcpy",
        "strncpy", "stpncpy",    "strcat",    "strncat",    "strstr",      "strspn",  "strcspn",
        "strpbrk", "wcslen",     "wmemchr",   "wmemcmp",    "strcasecmp_l", "strncasecmp_l"};
    static void *functions[COUNT(names)], *library;
    if (access->verb != VERB_READS) return false;
    if (!library && (library = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD)))
        EACH(i, COUNT(names)) functions[i] = dlsym(library, names[i]);
    const greg_t *values = context->uc_mcontext.gregs;
    void *function = _Unwind_FindEnclosingFunction((char *)values[REG_RIP] + 1);
    EACH(i, function ? COUNT(names) : 0) {
        if (function != functions[i]) continue;
        bool is_at_start = values[REG_RIP] - (greg_t)function < 128;
        bool is_argument = (greg_t)access->start == values[REG_RDI] ||
                           (greg_t)access->start == values[REG_RSI];
        access->size = is_at_start && is_argument;
        return true;
    }
    return false;
}

bool is_repeat(const ucontext_t *context, struct repeat *repeat) {
    const greg_t *values = context->uc_mcontext.gregs;
    struct instruction it = decode(context);
    bool moves = (it.opcode & ~1u) == 0xA4, stores = (it.opcode & ~1u) == 0xAA;
    if (it.map || it.prefix != PREFIX_F3 || !(moves || stores)) return false;
    size_t width = it.opcode & 1 ? operand_size(&it) : 1;
    *repeat = (struct repeat){moves ? (char *)values[REG_RSI] : NULL, (char *)values[REG_RDI],
                              (size_t)values[REG_RCX] * width, width, (uint64_t)values[REG_RAX]};
    return !(values[REG_EFL] & DIRECTION_FLAG) && (stores || repeat->source);
}

void skip_repeat(ucontext_t *context, const struct repeat *repeat) {
    greg_t *values = context->uc_mcontext.gregs;
    values[REG_RIP] = (greg_t)decode(context).rest;
    values[REG_RCX] = 0;
    values[REG_RDI] += (greg_t)repeat->size;
    if (repeat->source) values[REG_RSI] += (greg_t)repeat->size;
}

/* Have the thread trap after its next instruction, or not. Tell whether the processor can. */
bool set_stepping(ucontext_t *context, bool is_on) {
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = is_on ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    return true;
}

#else

struct access access_of(const ucontext_t *context, char *address) {
    (void)context;
    return (struct access){address, 1, VERB_TOUCHES};
}

bool reads_ahead(const ucontext_t *context, struct access *access) {
    return (void)context, (void)access, false;
}

bool is_repeat(const ucontext_t *context, struct repeat *repeat) {
    return (void)context, (void)repeat, false;
}

void skip_repeat(ucontext_t *context, const struct repeat *repeat) { (void)context, (void)repeat; }

bool set_stepping(ucontext_t *context, bool is_on) { return (void)context, (void)is_on, false; }

#endif
