// A benchmark harness that runs a command, and rejects the run if the GPU had a reason to wait.
//     c++ harness.cpp $(pkg-config --cflags --libs gpuwhy)
#include <gpuwhy.h>

#include <cstdlib>
#include <iostream>
#include <memory>

int main(int argc, char **argv)
{
    if (argc != 2) {
        std::cerr << "usage: harness 'COMMAND'\n";
        return 2;
    }
    gpuwhy_error error;
    gpuwhy_watch *watch = gpuwhy_watch_start(0, nullptr, &error);
    if (!watch) {
        std::cerr << error.text << '\n';
        return 2;
    }

    bool valid = std::system(argv[1]) == 0; // or work in this process

    std::unique_ptr<gpuwhy_report, decltype(&gpuwhy_report_free)> report(
        gpuwhy_watch_stop(watch, &error), gpuwhy_report_free);
    if (!report) {
        std::cerr << error.text << '\n';
        return 2;
    }
    std::cout << gpuwhy_report_verdict(report.get()) << '\n';
    for (size_t i = 0; auto *finding = gpuwhy_report_finding(report.get(), i); i++) {
        std::cout << gpuwhy_finding_id(finding) << ": " << gpuwhy_finding_summary(finding) << '\n';
        valid = valid && gpuwhy_finding_severity(finding) == GPUWHY_INFO;
    }
    return valid ? 0 : 1;
}
