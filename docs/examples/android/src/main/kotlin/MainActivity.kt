package example.tiletune

import android.app.Activity
import android.os.Bundle
import android.view.Gravity
import android.widget.TextView
import kotlin.concurrent.thread
import kotlin.system.measureNanoTime
import tiletune.model.Model
import tiletune.model.Options

/** Runs the model on zeros, and shows which build was chosen and how long it takes. */
class MainActivity : Activity() {
    override fun onCreate(state: Bundle?) {
        super.onCreate(state)
        val view = TextView(this).apply { gravity = Gravity.CENTER }
        setContentView(view)
        thread {
            val text = runCatching { open().use(::describeRun) }.getOrElse { it.toString() }
            runOnUiThread { view.text = text }
        }
    }

    private fun open(): Model {
        val options = Options().apply { cacheFolder = codeCacheDir }
        return assets.openFd(Model.WEIGHTS).use {
            Model.open(it.fileDescriptor, it.startOffset, it.length, options)
        }
    }

    private fun describeRun(model: Model): String {
        for (input in model.inputs) input.buffer.run { put(ByteArray(remaining())) }
        val times = List(11) { measureNanoTime { model.run() } }.sorted()
        val median = "%.2f ms".format(times[times.size / 2] / 1e6)
        return listOf(model.device, model.fallbackReason, model.outputs, median).joinToString("\n")
    }
}
