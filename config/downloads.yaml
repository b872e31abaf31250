# Upstream files, by their path below the data folder. A file that is already there is not downloaded.
downloads:
  rnnlg/data/original/tv/train.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/tv/train.json
    checksum: sha256:61f102e332eaba7ffff6f084b4a8029dee41a85238f26a3361221879ba411ded
  rnnlg/data/original/tv/valid.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/tv/valid.json
    checksum: sha256:f8ec70310478835e825015f3d07a569daffb3bc5f5edefa613f497804d0ce6c8
  rnnlg/data/original/tv/test.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/tv/test.json
    checksum: sha256:06cc6aeef5062c3459c68d7a866b79b2579e1f24b1be52f1bde44767cedd3b00
  rnnlg/data/original/hotel/train.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/hotel/train.json
    checksum: sha256:f933b294fcd32d401602abb39d22bc6a360946672132c2b2079e95ccc2e46f9d
  rnnlg/data/original/hotel/valid.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/hotel/valid.json
    checksum: sha256:d8ce28f0e4e7e108f349153a7d8f7f72010ce97f2c4de633fe9b5b38cab86108
  rnnlg/data/original/hotel/test.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/hotel/test.json
    checksum: sha256:4d0b6dc1da1efd4aabec39a45815aac5f0251c636a6a4a7a51cc2f70cec819b3
  rnnlg/data/original/laptop/train.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/laptop/train.json
    checksum: sha256:4e715edeb1a4f70c859b681f18e1798b92d82ca685d65cfaf25c467243b5f409
  rnnlg/data/original/laptop/valid.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/laptop/valid.json
    checksum: sha256:00d4f13ce2c0661188479463355c244dcf7f9cc27ce2d99dc1029823e9ad6843
  rnnlg/data/original/laptop/test.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/laptop/test.json
    checksum: sha256:787237205d301f574d3642e76766f4b6a5d91851a17d0faaf0b68c52daa9944b
  rnnlg/data/original/restaurant/train.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/restaurant/train.json
    checksum: sha256:c59ea956404dc4512a430a06c48412a9bde72c30bd92a78e649312c9075f2fca
  rnnlg/data/original/restaurant/valid.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/restaurant/valid.json
    checksum: sha256:4061af548f50fc1a5ed63c5763b021e08a1b167919fcbceccbba40e4a696801d
  rnnlg/data/original/restaurant/test.json:
    url: https://raw.githubusercontent.com/shawnwun/RNNLG/61ac6fd1304c9dcf29ea894452e685652718f6f8/data/original/restaurant/test.json
    checksum: sha256:e52a84edf121d46a0cbfec66a211f24ccc3e2dd4043317639200904a206c3f9b
  piqa/valid.jsonl:
    url: https://raw.githubusercontent.com/ybisk/ybisk.github.io/21edab439af693b961be2f069e8690a88d3b4e37/piqa/data/valid.jsonl
    checksum: git:da35972044f4a35e0053ff09a97ed7926ed3b8b4
  piqa/valid-labels.lst:
    url: https://raw.githubusercontent.com/ybisk/ybisk.github.io/21edab439af693b961be2f069e8690a88d3b4e37/piqa/data/valid-labels.lst
    checksum: git:2cec30af5415a24647d70417db4df35c202c6c34
  e2e/trainset.csv:
    url: https://raw.githubusercontent.com/tuetschek/e2e-dataset/ab0d967dd5729ce455ef14ba9ffafc456a335264/trainset.csv
    checksum: sha256:f27d48df45815288ab15619d47a79028c300fbb7f42e373668aba0b98c1d57c6
  e2e/devset.csv:
    url: https://raw.githubusercontent.com/tuetschek/e2e-dataset/ab0d967dd5729ce455ef14ba9ffafc456a335264/devset.csv
    checksum: sha256:fc26b78cdb849c80545f513b223d1e051138b43882eeb79e3eb153e689c864f9
  e2e/testset_w_refs.csv:
    url: https://raw.githubusercontent.com/tuetschek/e2e-dataset/ab0d967dd5729ce455ef14ba9ffafc456a335264/testset_w_refs.csv
    checksum: sha256:edc8db685e39bb9824d5bd70c18b1c9b0412d14b527aa960e2d1c8251ee15ccd
  sgd/train/dialogues_004.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_004.json
    checksum: sha256:4f4aa821e01d7d9efd44c2e89264d37e428045e7058bf3b3c6be0eaec09eddce
  sgd/train/dialogues_005.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_005.json
    checksum: sha256:e19563efc34dead580435331d39ec3183c79230fa361b2e2d79035af242dd90b
  sgd/train/dialogues_008.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_008.json
    checksum: sha256:36614c125ce310dd162b62d624b8bcd117053cf727978458b6c36b6592f6e757
  sgd/train/dialogues_009.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_009.json
    checksum: sha256:d8cc086374bbce168a03169341687eaa9f886fe25f8b8dd5bd6832f6f441951d
  sgd/train/dialogues_010.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_010.json
    checksum: sha256:d8658cd35bd4b6d274720d14308ec721f238d70cc37ea947c38f9d83a0267c1b
  sgd/train/dialogues_011.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_011.json
    checksum: sha256:66f7eb72a46fa379d85e53ae607e5920a4fa14a4a99765d91ee67f3675fdf4d7
  sgd/train/dialogues_012.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_012.json
    checksum: sha256:483b09fc9ad3d5b7285d2e1bc44057f1286ea3e73d7ff191fcec5e1acb364412
  sgd/train/dialogues_014.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_014.json
    checksum: sha256:5cd6cc68c676a2546a3312eda0f29be170ab5f0d6c602c9548ffa2c095037c7b
  sgd/train/dialogues_015.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/train/dialogues_015.json
    checksum: sha256:b698e8db9b0898186453ec9fcec5f80ab043cfe301447d28dc577e99bd3acfd3
  sgd/dev/dialogues_006.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/dev/dialogues_006.json
    checksum: sha256:20140828f25496461003140b67a5987d954109d9e14e12e472ed565ed2843bc3
  sgd/dev/dialogues_007.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/dev/dialogues_007.json
    checksum: sha256:d9af6ffcb69257ab3ce10e4637fc4d45d268094e55693b170a9b5b9d914dc611
  sgd/test/dialogues_002.json:
    url: https://raw.githubusercontent.com/google-research-datasets/dstc8-schema-guided-dialogue/e852981ae34990f4358979625854259302feaa78/test/dialogues_002.json
    checksum: sha256:b3b2a2596fad9146e96e4e1aa288f975332e2c7a3153bb2379d75e8d71c35a20
  taskmaster/TM-2-2020/data/flights.json:
    url: https://raw.githubusercontent.com/google-research-datasets/Taskmaster/d92cb6af3005f1dc09c39e75e7daf4a04905e00b/TM-2-2020/data/flights.json
    megabytes: 23
    checksum: sha256:86b37b5ae25f530fd18ced78800d30c3b54f7b34bb208ecb51842718f04e760b
  taskmaster/TM-2-2020/data/hotels.json:
    url: https://raw.githubusercontent.com/google-research-datasets/Taskmaster/d92cb6af3005f1dc09c39e75e7daf4a04905e00b/TM-2-2020/data/hotels.json
    megabytes: 23
    checksum: sha256:975b0242f1e37ea1ab94ccedd7e0d6ee5831599d5df1f16143e71110d6c6006a
  taskmaster/TM-2-2020/data/music.json:
    url: https://raw.githubusercontent.com/google-research-datasets/Taskmaster/d92cb6af3005f1dc09c39e75e7daf4a04905e00b/TM-2-2020/data/music.json
    megabytes: 9
    checksum: sha256:e5db60d6576fa010bef87a70a8b371d293d48cde8524c1d3ed7c3022f079d95d
  taskmaster/TM-2-2020/data/restaurant-search.json:
    url: https://raw.githubusercontent.com/google-research-datasets/Taskmaster/d92cb6af3005f1dc09c39e75e7daf4a04905e00b/TM-2-2020/data/restaurant-search.json
    megabytes: 21
    checksum: sha256:fb9735f89e7ebc7c877f976da4c30391af6a6277991b597c0755564657ff8f47
  taskmaster/TM-2-2020/data/sports.json:
    url: https://raw.githubusercontent.com/google-research-datasets/Taskmaster/d92cb6af3005f1dc09c39e75e7daf4a04905e00b/TM-2-2020/data/sports.json
    megabytes: 20
    checksum: sha256:8191531bfa5a8426b1508c396ab9886a19c7c620b443c436ec10d8d4708d0eac
  taskmaster/TM-1-2019/woz-dialogs.json:
    url: https://raw.githubusercontent.com/google-research-datasets/Taskmaster/d92cb6af3005f1dc09c39e75e7daf4a04905e00b/TM-1-2019/woz-dialogs.json
    megabytes: 37
    checksum: sha256:cd3bc4e968487315d412c044d30af2bf0a4b33c3ef8b74c589f1e1fa832bf72f
  polyai/banking_data/train.csv:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data/train.csv
    checksum: sha256:b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b
  polyai/banking_data/test.csv:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data/test.csv
    checksum: sha256:d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d
  clinc/data/data_full.json:
    url: https://raw.githubusercontent.com/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data/data_full.json
    checksum: sha256:36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0
  top/train.tsv:
    url: https://raw.githubusercontent.com/waynewu6250/Multi-intent-dialoguer/8729df4c721e8dc45a14c84bdf4243228c875106/raw_datasets/top-dataset-semantic-parsing/train.tsv
    checksum: git:330d8d4fbd2895a93490d8b2004f1673bcf7e883
    checksum_in_keys: false
  top/eval.tsv:
    url: https://raw.githubusercontent.com/waynewu6250/Multi-intent-dialoguer/8729df4c721e8dc45a14c84bdf4243228c875106/raw_datasets/top-dataset-semantic-parsing/eval.tsv
    checksum: sha256:c02f0c5e2c598bc7927e8ba5e291793d6776e2e9c02d18eb45e6c372504d2a5b
  top/test.tsv:
    url: https://raw.githubusercontent.com/waynewu6250/Multi-intent-dialoguer/8729df4c721e8dc45a14c84bdf4243228c875106/raw_datasets/top-dataset-semantic-parsing/test.tsv
    checksum: sha256:3b4504355b36de9ae603084ee1712f9d0a71a1eec8749984c4743e4e41ba45d0
  polyai/span_extraction/dstc8/Buses_1/train_0.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/Buses_1/train_0.json
    checksum: sha256:188e916bd6a312c64b0fbfbf85b07ec1227f6cdcf52031e258b7daff20d1b64e
  polyai/span_extraction/dstc8/Events_1/train_0.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/Events_1/train_0.json
    checksum: sha256:0b1487785f6f2cea6319838a838c5fab5d0b2f61ec7cc0fe0f27219b4d4715f8
  polyai/span_extraction/dstc8/Homes_1/train_0.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/Homes_1/train_0.json
    checksum: sha256:1b903cd371fb667c66954264b090aa3c9b6169c2525d50791acf03ea8ec65848
  polyai/span_extraction/dstc8/RentalCars_1/train_0.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/RentalCars_1/train_0.json
    checksum: sha256:40caaa615cc64b5a2de745f1a3d43e38329785ede9bb68640eeb0f49a104b08d
  polyai/span_extraction/dstc8/Buses_1/test.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/Buses_1/test.json
    checksum: sha256:efc0f277f2e724a24d65de72f138ed54d02a25ca34e8108838474c4417d87bb0
  polyai/span_extraction/dstc8/Events_1/test.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/Events_1/test.json
    checksum: sha256:141a7228b0db0059e0dc35bf8c75f159698e28ba9cd9369c6d97cfd8cd3a06c1
  polyai/span_extraction/dstc8/Homes_1/test.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/Homes_1/test.json
    checksum: sha256:fc03c447864be0d3540e220aa25a7f015e60113c3684bf7f56b25bb006e6b0a1
  polyai/span_extraction/dstc8/RentalCars_1/test.json:
    url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/span_extraction/dstc8/RentalCars_1/test.json
    checksum: sha256:51476454e0d9c3749c683593804eb92048c26f8b7024a3b59f26ac2edebb7c0b
  atis/train/seq.in:
    url: https://raw.githubusercontent.com/monologg/JointBERT/00324f60dda4a491b2913bc3065ae93966caea3f/data/atis/train/seq.in
    checksum: sha256:3a670980841b21ab39088b2595efc17d487cdc45769c075a3e5f9458bba28c7f
  atis/train/seq.out:
    url: https://raw.githubusercontent.com/monologg/JointBERT/00324f60dda4a491b2913bc3065ae93966caea3f/data/atis/train/seq.out
    checksum: sha256:14c7131bd66562f797dbd7189bc7358f0cf354c6afb0785a9ab973c35b58f34c
  atis/dev/seq.in:
    url: https://raw.githubusercontent.com/monologg/JointBERT/00324f60dda4a491b2913bc3065ae93966caea3f/data/atis/dev/seq.in
    checksum: sha256:c7435b96e7948393608c34819628e863c5338f11ca68e8f896d2cc041d8e17f8
  atis/dev/seq.out:
    url: https://raw.githubusercontent.com/monologg/JointBERT/00324f60dda4a491b2913bc3065ae93966caea3f/data/atis/dev/seq.out
    checksum: sha256:83ccff3e36f83a993f8e5b5b82adf3256076f234abda4d784051381d7ac76922
  atis/test/seq.in:
    url: https://raw.githubusercontent.com/monologg/JointBERT/00324f60dda4a491b2913bc3065ae93966caea3f/data/atis/test/seq.in
    checksum: sha256:4b2119fc59c37f9398c6605db435d4f467505009e6ee3e5af04fed09f39dc397
  atis/test/seq.out:
    url: https://raw.githubusercontent.com/monologg/JointBERT/00324f60dda4a491b2913bc3065ae93966caea3f/data/atis/test/seq.out
    checksum: sha256:a4690d6bceadc06876d1ff99bc401744aa981cb321e598ae12a3859d7be53254
  mit_movie/engtrain.bio:
    url: https://raw.githubusercontent.com/pity4yeats/promptner/4e559efd00304c751121cc6238d3ef69a41a2c4a/data/mit-movie/engtrain.bio.txt
    checksum: sha256:f93607ad8851d73e5cded989d845b55c50ded4d92efe69bb967351beb0c5152c
    equivalents: [d4ba55b78aa60c1a75590e08bc4b0099ea7ac7f557d3d577c7d7c9014ea5a2a3]  # the tag first, as upstream has it
  mit_movie/engtest.bio:
    url: https://raw.githubusercontent.com/pity4yeats/promptner/4e559efd00304c751121cc6238d3ef69a41a2c4a/data/mit-movie/engtest.bio.txt
    checksum: sha256:323cf53a00dc8b218052ab1067a040d7e589fbdf6fa6048450dc611ef88f8aee
    equivalents: [70728280d79f2e439ac6a7b3a0ef8ee375faa12fe5c6167e93b10dc963698d68]  # the tag first, as upstream has it
  wikisql/data.tar.bz2:
    url: https://raw.githubusercontent.com/salesforce/WikiSQL/7857cfd8aefcc9823245c370f9e39ecd55745ea6/data.tar.bz2
    megabytes: 26
    checksum: sha256:755c728ab188e364575705c8641f3fafd86fb089cb8b08e8c03f01832aae0881
  qasrl/wiki1.train.qa:
    url: https://raw.githubusercontent.com/gabrielStanovsky/supervised-oie/2da92ca87fc7aa6ede2b1c1aa5be4220e472e95f/supervised-oie-benchmark/QASRL-full/wiki/wiki1.train.qa
    checksum: sha256:f927417e94e67b7ae17e33dd882989a5556d7ff37376f8bf5c78ece7d17a6c64
  qasrl/wiki1.dev.qa:
    url: https://raw.githubusercontent.com/gabrielStanovsky/supervised-oie/2da92ca87fc7aa6ede2b1c1aa5be4220e472e95f/supervised-oie-benchmark/QASRL-full/wiki/wiki1.dev.qa
    checksum: sha256:caa94beaaf22304422cdc1a2fd8732b1a47401c9555a81e1f4da81e0a7557a8b
  qasrl/wiki1.test.qa:
    url: https://raw.githubusercontent.com/gabrielStanovsky/supervised-oie/2da92ca87fc7aa6ede2b1c1aa5be4220e472e95f/supervised-oie-benchmark/QASRL-full/wiki/wiki1.test.qa
    checksum: sha256:b43a998344fbd520955fb8f0f7b3691ace363daa8628552cf5cf5c8d84df6cca
  mnist/train-images-idx3-ubyte.gz:
    url: https://ossci-datasets.s3.amazonaws.com/mnist/train-images-idx3-ubyte.gz
    megabytes: 9.9
    checksum: gunzip:6bbc9ace898e44ae57da46a324031adb
  mnist/train-labels-idx1-ubyte.gz:
    url: https://ossci-datasets.s3.amazonaws.com/mnist/train-labels-idx1-ubyte.gz
    megabytes: 0.03
    checksum: gunzip:a25bea736e30d166cdddb491f175f624
  mnist/t10k-images-idx3-ubyte.gz:
    url: https://ossci-datasets.s3.amazonaws.com/mnist/t10k-images-idx3-ubyte.gz
    megabytes: 1.6
    checksum: gunzip:2646ac647ad5339dbf082846283269ea
  mnist/t10k-labels-idx1-ubyte.gz:
    url: https://ossci-datasets.s3.amazonaws.com/mnist/t10k-labels-idx1-ubyte.gz
    megabytes: 0.005
    checksum: gunzip:27ae3e4e09519cfbb04c329615203637
  cifar-100-python.tar.gz:
    url: https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz
    megabytes: 169
    checksum: md5:eb9058c3a382ffc7106e4002c42a8d85
  tiny-imagenet-200.zip:
    url: http://cs231n.stanford.edu/tiny-imagenet-200.zip
    megabytes: 248
    checksum: md5:90528d7ca1a48142e341f4ef8d21d0de
  imagenet-r/imagenet-r.tar:
    url: https://people.eecs.berkeley.edu/~hendrycks/imagenet-r.tar
    megabytes: 2200
    checksum: md5:a61312130a589d0ca1a8fca1f2bd3337
  imagenet-r/train.yaml:
    url: https://raw.githubusercontent.com/GT-RIPL/CODA-Prompt/6417d4f68754be68b697c7ca2323ee61e791e1a3/dataloaders/splits/imagenet-r_train.yaml
    megabytes: 1.1
    checksum: git:a039907f411700078d505572df4df09ab6e2d669
  imagenet-r/test.yaml:
    url: https://raw.githubusercontent.com/GT-RIPL/CODA-Prompt/6417d4f68754be68b697c7ca2323ee61e791e1a3/dataloaders/splits/imagenet-r_test.yaml
    megabytes: 0.3
    checksum: git:23c3881c77e253ff492bf97a2b8ed0b0a966adad

  # The instruction benchmarks.
  o_lora/instruction_config.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/configs/instruction_config.json
    checksum: sha256:045a216e065357c42a6970cf5a969df8a4eb641dc9c12f01dc67ea76e7c4edd0
  o_lora/dbpedia/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/TC/dbpedia/train.json
    checksum: git:fa31f7f2b3037640dc1e9e84959e507aca169549
  o_lora/dbpedia/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/TC/dbpedia/test.json
    checksum: sha256:971c1a298668385042ce02b67444e1d45773ce0b8b22abbbc39a2592bbe7c255
    megabytes: 3
  o_lora/dbpedia/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/TC/dbpedia/labels.json
    checksum: sha256:240b2344560e4d0736888d74332f78932525343a053149dfdc131ec1fc604a61
  o_lora/yahoo/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/TC/yahoo/train.json
    checksum: git:ba092987523a63eeb242dc4f52f623da3e837ab1
  o_lora/yahoo/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/TC/yahoo/test.json
    checksum: git:171cfbdce0d6e62c5ea3fa69b959b0843e6fb665
  o_lora/yahoo/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/TC/yahoo/labels.json
    checksum: sha256:6cc0d1cc3efe693ab76778216b04c51728ca9a305a3d0b4128a88b965f7003d4
  o_lora/agnews/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/TC/agnews/train.json
    checksum: sha256:935fe86eb687d3d09f8b4035103761a94ca15df65a0980b1e7da4346a45d7a2a
    megabytes: 1
  o_lora/agnews/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/TC/agnews/test.json
    checksum: sha256:4cbed43bd30eb2841b053a13cb7b2dc4a2692934fd03832402a53cf557778849
    megabytes: 2
  o_lora/agnews/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/TC/agnews/labels.json
    checksum: sha256:d44ba5236490d6ae5c8689fcaaae4067d95dc13b14ab41d820634ca714a44e10
  o_lora/amazon/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/SC/amazon/train.json
    checksum: sha256:a77b7a84773ea16b2906c16eb4de05ea87f529b91d5e3209b43060306e02c05f
    megabytes: 2
  o_lora/amazon/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/SC/amazon/test.json
    checksum: sha256:0e3337b659505456dd62089f4099778043d409e54f6e9cacf35154e783fdb6a2
    megabytes: 4
  o_lora/amazon/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/SC/amazon/labels.json
    checksum: sha256:dfe3dbf501f9643d7f3fa24df096f925fb149fb299c1c088f802aaf1ba79050b
  o_lora/yelp/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/SC/yelp/train.json
    checksum: sha256:d1e7088dd79a418341a1aab21c177167d6b0f1a1c628ed1c66de15f439575de6
    megabytes: 4
  o_lora/yelp/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/SC/yelp/test.json
    checksum: git:4783bfd68806a6ed714ef8bbe3306cbe492ece9c
  o_lora/yelp/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/SC/yelp/labels.json
    checksum: sha256:dfe3dbf501f9643d7f3fa24df096f925fb149fb299c1c088f802aaf1ba79050b
  o_lora/IMDB/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/SC/IMDB/train.json
    checksum: sha256:0c5a3e7026e7dc3101e23a36726f47633c9a09a45369dd5f95c166aa80b6b43c
    megabytes: 3
  o_lora/IMDB/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/SC/IMDB/test.json
    checksum: git:65ff1c75c533bb018aa405610e4dfc361d4635ca
  o_lora/IMDB/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/SC/IMDB/labels.json
    checksum: sha256:5fc1ea677de281f32c30ffa8101bc071d9a521f7f21ba416692a79f08ceee7bb
  o_lora/SST-2/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/SC/SST-2/train.json
    checksum: sha256:dd62d365cee0e4be232a46cf082c12befe6ee711086e5b5325f951a84fad8ae3
  o_lora/SST-2/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/SC/SST-2/test.json
    checksum: sha256:53551b8d2d73f9b36df7fc9811715101bc3189d5b66a0e7981f4a7edee921795
  o_lora/SST-2/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/SC/SST-2/labels.json
    checksum: sha256:5fc1ea677de281f32c30ffa8101bc071d9a521f7f21ba416692a79f08ceee7bb
  o_lora/MNLI/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/NLI/MNLI/train.json
    checksum: sha256:f5a7382106d5fa60d6b6f02ffdd7fe78863fdd0536f0e5e40c1676c67385f2d8
  o_lora/MNLI/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/NLI/MNLI/test.json
    checksum: sha256:cd668846ac2568d19dc5398b0d263bf202546f71fc64466e422c6b3a87d7a1fa
    megabytes: 2
  o_lora/MNLI/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/NLI/MNLI/labels.json
    checksum: sha256:fe22829f991f10a7be226c2fc44446cd80efb151b8874d448440c521ad34165d
  o_lora/CB/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/NLI/CB/train.json
    checksum: sha256:35750e519950b3dd8760e9acc3f20178ebd3d72cece25647d86a50caa222ea5f
  o_lora/CB/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/NLI/CB/test.json
    checksum: sha256:45ddaa803017cf000f9dbc12abc91902afd4a5faa76c201a3beb7d873debd6bd
  o_lora/CB/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/NLI/CB/labels.json
    checksum: sha256:e19ac29e726b7564078e455bd27913400d17ab3d068fb62fca061f8b8aeb79c3
  o_lora/RTE/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/NLI/RTE/train.json
    checksum: sha256:f21cc2a55c5ccbf18ea3ca007acd10eb307f3599595dc8e42d52869181e6fd24
  o_lora/RTE/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/NLI/RTE/test.json
    checksum: sha256:639943ca3a7c3a50883f8ebf17824f0c2f18115d7a373f0d216993d1795d897b
  o_lora/RTE/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/NLI/RTE/labels.json
    checksum: sha256:e87b79b0429b22ac06160e2ad128a161f2f4de3f4886d2725743ed6b5ff0db76
  o_lora/QQP/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/QQP/QQP/train.json
    checksum: sha256:1e29436ab691644e714ffe9f6927b6f4f702aaa0bcf152eb3ea18f71540bdfd6
  o_lora/QQP/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/QQP/QQP/test.json
    checksum: sha256:5cf8d02e003b10cd91e14589c8b814cc596f3b326115d25d0cac2ba24843cc0f
    megabytes: 1
  o_lora/QQP/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/QQP/QQP/labels.json
    checksum: sha256:8b6e3c014c9ce3c8658be14eca6e51e7f274f79e906b70151ec389d50060211b
  o_lora/COPA/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/COPA/COPA/train.json
    checksum: sha256:2de2a58ccb8e916aa74eeb7d19d5d46e4a72e64d1374b6df76298034a484ca05
  o_lora/COPA/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/COPA/COPA/test.json
    checksum: sha256:6f426193918e1b8ffb6371a98e118d37f85562390bf12bc1a22b3abec431e89d
  o_lora/COPA/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/COPA/COPA/labels.json
    checksum: sha256:f2314439597c11e286fd3c2fdf8eb70d3739e136f83e9533249ce3ecc43ece3e
  o_lora/BoolQA/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/BoolQA/BoolQA/train.json
    checksum: sha256:dd6d9d5fa802a8c395a0a5f3c11a69926ca224204d703a1ab26273358ce8e01c
    megabytes: 1
  o_lora/BoolQA/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/BoolQA/BoolQA/test.json
    checksum: sha256:91e3495dd0be68a53251bf2ad8f527fa0249a6f23cb89d880ab4fb787d3e9bc9
    megabytes: 2
  o_lora/BoolQA/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/BoolQA/BoolQA/labels.json
    checksum: sha256:698feb4a00d84d31f33686a729253ee3d70e18709216f67bc4db96d484a2434c
  o_lora/MultiRC/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/MultiRC/MultiRC/train.json
    checksum: sha256:01e48d97b8fddd486a0ec8e866e5cc466a9d1bb4780ee5a53b7854d29eea2c67
    megabytes: 4
  o_lora/MultiRC/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/MultiRC/MultiRC/test.json
    checksum: git:a98113c3bfffaff29ca87ea4d7e8bf09e5ec2fc3
  o_lora/MultiRC/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/MultiRC/MultiRC/labels.json
    checksum: sha256:8b6e3c014c9ce3c8658be14eca6e51e7f274f79e906b70151ec389d50060211b
  o_lora/WiC/train.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/WiC/WiC/train.json
    checksum: sha256:cd7d6f79a50e96150c98a64af076092ed3d04703760043e8a1d073ddc84f0fe7
  o_lora/WiC/test.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/WiC/WiC/test.json
    checksum: sha256:a98dcae6134e83eb0ea43c99e1577702860ceb1ce43fda795fb539c414134f5e
  o_lora/WiC/labels.json:
    url: https://raw.githubusercontent.com/cmnfriend/O-LoRA/07117e1fc4a5f5ad9308a815a42cee8f46502dc8/CL_Benchmark/WiC/WiC/labels.json
    checksum: sha256:698feb4a00d84d31f33686a729253ee3d70e18709216f67bc4db96d484a2434c
  super_ni/task1572_samsum_summary/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task1572_samsum_summary/train.json
    checksum: sha256:7343d115df997089e3a6ef6f220e27de83e4b15fd414fb28ec863a252d4975df
  super_ni/task1572_samsum_summary/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task1572_samsum_summary/test.json
    checksum: sha256:22fa5b74701094736f9cd622c58afdfc1ac646ab715593a0471151e114eea73c
  super_ni/task363_sst2_polarity_classification/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task363_sst2_polarity_classification/train.json
    checksum: sha256:437dfb729c707fedd4722c978420df4879ce36f3823b3edd4c26d43fc15e6a64
  super_ni/task363_sst2_polarity_classification/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task363_sst2_polarity_classification/test.json
    checksum: sha256:0d33d4d55a17002a9d10f283cc63caa6fa4f37da914cb4ccc39a2671c210c511
  super_ni/task1290_xsum_summarization/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task1290_xsum_summarization/train.json
    checksum: sha256:6ead00f459ae4ad38f184942dfba5b39874eaa1ddcbc1b14c421b1f0a38be798
    megabytes: 3
  super_ni/task1290_xsum_summarization/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task1290_xsum_summarization/test.json
    checksum: sha256:aab6c962c6669bb5e98a48a7bdc8936ec73fc1cb2e7532a37fac7f3c9d637483
  super_ni/task181_outcome_extraction/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task181_outcome_extraction/train.json
    checksum: sha256:cc4740b500bc27931de91424684cb2f7ba9e7f5a30df18602a1b3966a3bf76bf
  super_ni/task181_outcome_extraction/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task181_outcome_extraction/test.json
    checksum: sha256:9c98f3577e029ce826e45dbdfee31312f500a974cce1813e9766443622b0b53d
  super_ni/task002_quoref_answer_generation/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task002_quoref_answer_generation/train.json
    checksum: sha256:e8a495d8a0fef8e3f8fc2cbb238f57150ed3d01503597723d2f766de0739cc2f
    megabytes: 2
  super_ni/task002_quoref_answer_generation/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task002_quoref_answer_generation/test.json
    checksum: sha256:34a0771b75fe643c13ae3c142e41cf4931eaa6d692a766ffa90da204c00bfacd
  super_ni/task1510_evalution_relation_extraction/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task1510_evalution_relation_extraction/train.json
    checksum: sha256:ae00c1f411c34282dab29fcecb5c6d61249d90d28abc6b9655d6bafb81dcdd6e
  super_ni/task1510_evalution_relation_extraction/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task1510_evalution_relation_extraction/test.json
    checksum: sha256:c42ae02468de566e476f365729e2f16337afdd51d6fe0f85e45cc67ef45d2be4
  super_ni/task639_multi_woz_user_utterance_generation/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task639_multi_woz_user_utterance_generation/train.json
    checksum: sha256:0a406f55fa62059b1bf3a99d8bf4d34a1a131205bb49600fac4c308267106787
  super_ni/task639_multi_woz_user_utterance_generation/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task639_multi_woz_user_utterance_generation/test.json
    checksum: sha256:08c4e98a5ff2138e5b9cfa1fd97c5c5d63a21c7274d6a937e1bbb17efef3df1f
  super_ni/task1729_personachat_generate_next/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task1729_personachat_generate_next/train.json
    checksum: sha256:25321a4ba6fb6f9695851d13d22abab4ed8d380b4b1479987f375750d97c11a7
  super_ni/task1729_personachat_generate_next/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task1729_personachat_generate_next/test.json
    checksum: sha256:3fb97338ff40dc94f37bb6056c869db2dd533a84a6dc27e1bfcdc271a8171315
  super_ni/task073_commonsenseqa_answer_generation/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task073_commonsenseqa_answer_generation/train.json
    checksum: sha256:ed81427b1833ea35f27d9a25f212cae9da99a2393f99527c52f271f7e76226bd
  super_ni/task073_commonsenseqa_answer_generation/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task073_commonsenseqa_answer_generation/test.json
    checksum: sha256:3b42a08dc31718c5a4c90c284e51083183523fe4938e7b056eeef27d112a9ea4
  super_ni/task1590_diplomacy_text_generation/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task1590_diplomacy_text_generation/train.json
    checksum: sha256:e94a0656c54fb8dcc468761dbac3af21f527d2db9987de18d0ea277b352dc3e8
  super_ni/task1590_diplomacy_text_generation/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task1590_diplomacy_text_generation/test.json
    checksum: sha256:e03b2f036ccbf6678cb86d41c455117a8a5756213c063f0b0894e639962a29a1
  super_ni/task748_glucose_reverse_cause_event_detection/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task748_glucose_reverse_cause_event_detection/train.json
    checksum: sha256:4597a0a157b7b287b4e95c5bc0a13533f3571b5450ef66011f14c03669b0bd9e
  super_ni/task748_glucose_reverse_cause_event_detection/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task748_glucose_reverse_cause_event_detection/test.json
    checksum: sha256:80392a391140b187cd97ef307f1eded0eba0799405d2740b69467bb2c3f4de88
  super_ni/task511_reddit_tifu_long_text_summarization/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task511_reddit_tifu_long_text_summarization/train.json
    checksum: sha256:a5fd660e56426a61d124b825e10900d5c5fd3a8feef8afcad071f40cd7411af7
    megabytes: 2
  super_ni/task511_reddit_tifu_long_text_summarization/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task511_reddit_tifu_long_text_summarization/test.json
    checksum: sha256:4adec70c665157092ee706b5a075ab98cb4a239d7314f299ca5dd16842649c08
  super_ni/task591_sciq_answer_generation/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task591_sciq_answer_generation/train.json
    checksum: sha256:915444d80da9bd9db99566e32ce6aff9c2d003dcba535b49e07ffa615f8eec27
  super_ni/task591_sciq_answer_generation/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task591_sciq_answer_generation/test.json
    checksum: sha256:e2bc40d8ba57596deb8b639e4f8fe31bad99725c4a1421dc3437e85f00f2e5a7
  super_ni/task1687_sentiment140_classification/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task1687_sentiment140_classification/train.json
    checksum: sha256:81157abdae1a749639e2e020df708da19116af81f9a9e9bfe66d0f00e6475aef
  super_ni/task1687_sentiment140_classification/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task1687_sentiment140_classification/test.json
    checksum: sha256:38c73576000c01163369c03c4b0ef23dfd708663df726e552708c5cb9f1c17ce
  super_ni/task875_emotion_classification/train.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task875_emotion_classification/train.json
    checksum: sha256:5ea5985293bed2d5eac39ba49a05fc43444dbe2781b67a5e311b9438db1b26c4
  super_ni/task875_emotion_classification/test.json:
    url: https://raw.githubusercontent.com/circle-hit/SAPT/52a52b920324c656bdb6dac08e43dc600ba22f21/CL_Benchmark/SuperNI/task875_emotion_classification/test.json
    checksum: sha256:1fb7fb7168b55b03e9b85b2aad563e54517bd19db4b32c7464fc197178971759
