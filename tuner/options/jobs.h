// The options of each job in tuner/api. Each list sets the fields of the struct that it is given.
#pragma once

#include "tuner/api/best.h"
#include "tuner/api/devices.h"
#include "tuner/api/doctor/doctor.h"
#include "tuner/api/kernel.h"
#include "tuner/api/model/compile.h"
#include "tuner/api/model/onnx_files.h"
#include "tuner/api/model/packages.h"
#include "tuner/api/report.h"
#include "tuner/options/shared.h"

namespace tiletune::opt {

OptionList ForDevices(api::DevicesOptions& options);
OptionList ForDoctor(api::DoctorOptions& options);
OptionList ForSpace(api::SpaceOptions& options);
OptionList ForTune(api::TuneOptions& options);
OptionList ForRun(api::RunOptions& options);
OptionList ForShow(api::ShowOptions& options);
OptionList ForBest(api::BestOptions& options);
OptionList ForExport(api::ExportOptions& options);
OptionList ForReport(api::ReportOptions& options);

OptionList ForStats(api::OnnxOptions& options);
OptionList ForConvert(api::OnnxOptions& options);
OptionList ForEdit(api::EditOptions& options);
OptionList ForCompile(api::CompileOptions& options);
OptionList ForLink(api::LinkOptions& options);
OptionList ForInfo(std::string& package);
OptionList ForDescribe(api::DescribeOptions& options);
OptionList ForSession(api::PackageOptions& options);
OptionList ForModelRun(api::RunModelOptions& options);
OptionList ForProfile(api::ProfileOptions& options);

}  // namespace tiletune::opt
