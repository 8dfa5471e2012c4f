// The source of seeds/elf/program. README.md has the command that builds it.
namespace space {
template <class T> __attribute__((noinline)) T twice(T x) { return x + x; }
}

extern "C" int work(int x) { return space::twice(x) + space::twice(1L * x); }

int main(int count, char **) {
    // The note that <sys/sdt.h> makes: a probe's address, its base, its semaphore and its names.
    asm volatile("1: nop\n"
                 ".pushsection .note.stapsdt, \"\", \"note\"\n"
                 ".balign 4\n"
                 ".4byte 8, 3f - 2f, 3\n"
                 ".asciz \"stapsdt\"\n"
                 "2: .8byte 1b, 0, 0\n"
                 ".asciz \"app\", \"start\", \"\"\n"
                 "3: .balign 4\n"
                 ".popsection");
    return work(count);
}
