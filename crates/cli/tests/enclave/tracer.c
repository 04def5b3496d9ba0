/* A valgrind tool that hashes the address of each instruction, load and store of a program, from
 * the moment at which it marks its first secret. Apart from that it hashes the decisions that the
 * program reveals, since two runs can be expected to agree only if those do. */

#include "memcheck.h"
#include "pub_tool_basics.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_machine.h"
#include "pub_tool_tooliface.h"
#include "pub_tool_vkiscnums.h"

/* Anything longer that loses its mark is a result on its way to be sealed. */
#define DECISION_BYTES_MAX 16

static Bool has_secrets;
/* How a pipe cuts a message into pieces is chance, so the rest of a short read is not traced. */
static Bool awaits_rest;
static ULong events, addresses, decisions;

static ULong mixed(ULong hash, ULong word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

static VG_REGPARM(1) void note(UWord address) {
    if (has_secrets && !awaits_rest) {
        events++;
        addresses = mixed(addresses, address);
    }
}

/* `guard` may be NULL. */
static void add_note(IRSB *block, IRExpr *address, IRExpr *guard) {
    IRDirty *call = unsafeIRDirty_0_N(1, "note", VG_(fnptr_to_fnentry)(note), mkIRExprVec_1(address));
    if (guard) {
        call->guard = guard;
    }
    addStmtToIRSB(block, IRStmt_Dirty(call));
}

static void add_notes(IRSB *block, const IRStmt *statement) {
    switch (statement->tag) {
    case Ist_IMark:
        add_note(block, mkIRExpr_HWord(statement->Ist.IMark.addr), NULL);
        break;
    case Ist_WrTmp:
        if (statement->Ist.WrTmp.data->tag == Iex_Load) {
            add_note(block, statement->Ist.WrTmp.data->Iex.Load.addr, NULL);
        }
        break;
    case Ist_Store:
        add_note(block, statement->Ist.Store.addr, NULL);
        break;
    case Ist_LoadG:
        add_note(block, statement->Ist.LoadG.details->addr, statement->Ist.LoadG.details->guard);
        break;
    case Ist_StoreG:
        add_note(block, statement->Ist.StoreG.details->addr, statement->Ist.StoreG.details->guard);
        break;
    case Ist_CAS:
        add_note(block, statement->Ist.CAS.details->addr, NULL);
        break;
    case Ist_Dirty:
        if (statement->Ist.Dirty.details->mFx != Ifx_None) {
            add_note(block, statement->Ist.Dirty.details->mAddr, statement->Ist.Dirty.details->guard);
        }
        break;
    default:
        break;
    }
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *original, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word,
                        IRType host_word) {
    IRSB *block = deepCopyIRSBExceptStmts(original);
    for (Int index = 0; index < original->stmts_used; index++) {
        add_notes(block, original->stmts[index]);
        addStmtToIRSB(block, original->stmts[index]);
    }
    return block;
}

static Bool take_request(ThreadId thread, UWord *request, UWord *answer) {
    const UChar *bytes = (const UChar *)request[1];
    if (request[0] == VG_USERREQ__MAKE_MEM_UNDEFINED) {
        has_secrets = True;
    } else if (request[0] == VG_USERREQ__MAKE_MEM_DEFINED && request[2] <= DECISION_BYTES_MAX) {
        for (UWord index = 0; index < request[2]; index++) {
            decisions = mixed(decisions, 256 + bytes[index]);
        }
    }
    *answer = 0;
    return True;
}

/* The host may kill a worker once it has its last message, so each write reports the hashes. */
static void before_call(ThreadId thread, UInt call, UWord *arguments, UInt count) {
    if (call == __NR_write) {
        VG_(printf)("%llu %llx %llx\n", events, addresses, decisions);
    }
}

static void after_call(ThreadId thread, UInt call, UWord *arguments, UInt count, SysRes result) {
    if (call == __NR_read) {
        awaits_rest = sr_Res(result) > 0 && sr_Res(result) < arguments[2];
    }
}

static void start(void) {}

static void finish(Int status) {}

static void introduce(void) {
    VG_(details_name)("tracer");
    VG_(details_description)("hashes a program's addresses");
    VG_(details_copyright_author)("");
    VG_(details_bug_reports_to)("");
    VG_(basic_tool_funcs)(start, instrument, finish);
    VG_(needs_client_requests)(take_request);
    VG_(needs_syscall_wrapper)(before_call, after_call);
}

VG_DETERMINE_INTERFACE_VERSION(introduce)
