// Each is a Command's `run`.
#pragma once

#include "common/error.h"
#include "common/text.h"
#include "tuner/cli/console.h"
#include "tuner/cli/parser.h"
#include "tuner/options/jobs.h"

namespace tiletune::cli {

int DevicesCommand(Parser& parser);
int DoctorCommand(Parser& parser);
int SpaceCommand(Parser& parser);
int TuneCommand(Parser& parser);
int RunCommand(Parser& parser);
int ShowCommand(Parser& parser);
int BestCommand(Parser& parser);
int ExportCommand(Parser& parser);
int ReportCommand(Parser& parser);
int DbCheckCommand(Parser& parser);
int DbMergeCommand(Parser& parser);
int DbExportCommand(Parser& parser);
int DbImportCommand(Parser& parser);
int DbPruneCommand(Parser& parser);
int ModelStatsCommand(Parser& parser);
int ModelConvertCommand(Parser& parser);
int ModelEditCommand(Parser& parser);
int ModelCompileCommand(Parser& parser);
int ModelLinkCommand(Parser& parser);
int ModelInfoCommand(Parser& parser);
int ModelDescribeCommand(Parser& parser);
int ModelRunCommand(Parser& parser);
int ModelPerfCommand(Parser& parser);

}  // namespace tiletune::cli
